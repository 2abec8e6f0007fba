// What the event encoder and decoder agree on. docs/format.md is the specification.
//
// Each event is one tag byte, and a value in each of the columns that its tag calls for:
//
//     7 6 5   4 3 2 1 0
//    | mode  |   code  |   code 0-13: allocate by that Call; 14-27: release by Call (code - 14);
//                          28: any other event, spelled out; 29: time passes; 30: another thread;
//                          31: codes 0-27 change from malloc's blocks to Python's objects, or back
//
// An address is usually one that an earlier event of the chunk had: a release names an allocation's, and allocators
// reuse what was just released. The mode says how to find it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "logformat/log/event.h"

namespace mprofiler::logformat::columns {

// A number's first byte goes to its column, and any further bytes to the next one: they differ in their statistics.
enum Column : uint8_t {
  kTag,
  kStack,
  kStackRest,
  kSize,
  kSizeRest,
  kShape,
  kShapeRest,
  kNear,
  kFar,
  kFarRest,
  kDelta,
  kDeltaRest,
  kOther,
  kOtherRest,
  kCount
};

constexpr uint8_t kFirstRelease = kCallCount;
constexpr uint8_t kSpelledOut = 28;
constexpr uint8_t kTimeStep = 29;
constexpr uint8_t kThreadSwitch = 30;
constexpr uint8_t kHeapSwitch = 31;
constexpr unsigned kModeShift = 5;

enum Mode : uint8_t {
  kPrevious,   // the address of the previous allocate or release
  kRecent,     // that of the one kNear + 2 back
  kFollowing,  // that of the one kFar after the last such reference
  kAdjacent,   // right behind the thread's last block at a new address
  kAligned,    // kDelta * 16 from the thread's last new address
  kUnaligned,  // kDelta from it
};

constexpr uint32_t kRecentEvents = 257;

// What the addresses of one thread's allocations, or of its releases, are predicted from.
struct Context {
  uint64_t new_address = 0;
  uint64_t adjacent = 0;
  uint32_t reference = 0;
};

class Contexts {
 public:
  Context& of(ThreadId thread, bool is_release) { return contexts_[index_of(thread) % 64 * 2 + (is_release ? 1 : 0)]; }

 private:
  std::array<Context, 128> contexts_{};
};

constexpr bool is_in_glibc_arena(Placement placement) {
  return placement == Placement::main_arena || placement == Placement::thread_arena;
}

// The least usable size that a request can get.
constexpr uint64_t least_usable(uint64_t size, Placement placement) {
  return is_in_glibc_arena(placement) ? std::max<uint64_t>((size + 23) & ~15ULL, 32) - 8 : size;
}

constexpr uint64_t address_behind(const Event& block) {
  return block.address + block.usable + (is_in_glibc_arena(block.placement) ? 8 : 0);
}

constexpr uint64_t zigzag(int64_t value) { return static_cast<uint64_t>(value) << 1 ^ (value < 0 ? ~0ULL : 0); }
constexpr uint64_t unzigzag(uint64_t value) { return value >> 1 ^ (0 - (value & 1)); }

}  // namespace mprofiler::logformat::columns
