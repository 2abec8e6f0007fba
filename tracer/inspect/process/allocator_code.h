#pragma once

#include "tracer/inspect/heap_readers.h"
#include "tracer/inspect/process/running_process.h"
#include "tracer/unwind/frame_rules.h"

namespace mprofiler::tracer {

// Tells from where a thread stands whether it may be in the middle of an allocator's call.
class AllocatorCode {
 public:
  AllocatorCode(const RunningProcess& process, const HeapReaders& readers);

  bool is_empty() const { return spans_.empty(); }
  // `is_waiting` says that it sleeps in its system call, and is not on the way out of it. `registers` is null for a
  // thread that is not stopped.
  bool holds(const SystemCallState& place, bool is_waiting, const Registers* registers) const;

 private:
  const FrameRule* libc_rule_at(uint64_t address) const;
  bool was_called_by_allocator(const DwarfRegisters& registers) const;

  const RunningProcess* process_;
  std::vector<AddressSpan> spans_;
  std::vector<AddressSpan> exact_spans_;  // those that are less than the whole program
  AddressSpan libc_, vdso_;
  mutable std::shared_ptr<UnwindTable> libc_table_;  // opened at its first use
};

}  // namespace mprofiler::tracer
