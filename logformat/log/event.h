// The events of a trace: one ordered stream for all processes. The numbers here are part of the file format.
#pragma once

#include <cstdint>

#include "logformat/allocators/call.h"
#include "logformat/ring/event_kind.h"

namespace mprofiler::logformat {

// Each is an index into the records of one kind, in the order of the file.
enum class ProcessId : uint32_t {};
enum class ThreadId : uint32_t {};
enum class ModuleId : uint32_t {};
enum class FrameId : uint32_t {};
// A StackNode's index plus one.
enum class StackId : uint32_t { none = 0 };

template <class Id>
constexpr uint32_t index_of(Id id) {
  return static_cast<uint32_t>(id);
}

struct Event {
  uint64_t time = 0;  // nanoseconds since the recording began; never decreases
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t usable = 0;  // as malloc_usable_size gives it; at least `size` in an allocate event
  StackId stack = StackId::none;
  ThreadId thread{};
  EventKind kind = EventKind::allocate;
  Call call = Call::none;
  Placement placement = Placement::unknown;
  uint8_t alignment_log2 = 0;  // 0 unless the call named an alignment

  bool operator==(const Event&) const = default;
};

}  // namespace mprofiler::logformat
