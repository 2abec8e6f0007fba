#include "tracer/inspect/process/allocator_code.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "tracer/unwind/stack_walk.h"

namespace mprofiler::tracer {
namespace {

bool changes_mappings(long call) {
  return call == SYS_mmap || call == SYS_munmap || call == SYS_brk || call == SYS_madvise || call == SYS_mprotect ||
         call == SYS_mremap;
}

// Any other wait, such as that of an allocator's background thread for its next turn, may be a long one.
bool waits_for_lock(const SystemCallState& place) {
  // After a stop, a wait with a timeout, such as tcmalloc's, resumes under this number with the same arguments.
  if (place.number == SYS_restart_syscall) return place.arguments[1] == FUTEX_WAIT_PRIVATE;
  return place.number == SYS_futex && (place.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT;
}

class CurrentStack final : public StackMemory {
 public:
  explicit CurrentStack(const RunningProcess& process) : process_(process) {}

  std::optional<uint64_t> word_at(uint64_t address) const override { return process_.current_word(address); }

 private:
  const RunningProcess& process_;
};

bool any_contains(const std::vector<AddressSpan>& spans, uint64_t address) {
  return std::ranges::any_of(spans, [&](AddressSpan span) { return span.contains(address); });
}

}  // namespace

AllocatorCode::AllocatorCode(const RunningProcess& process, const HeapReaders& readers) : process_(&process) {
  const MappedModule* program = process.modules().program();
  for (const auto& reader : readers.all()) {
    const AddressSpan code = reader->identity.code;
    spans_.push_back(code);
    if (program == nullptr || !code.contains(program->code_mapping.start) || code.end < program->code_end) {
      exact_spans_.push_back(code);
    }
  }
  if (const MappedModule* libc = process.modules().glibc(process)) libc_ = libc->extent;
  for (const MappedModule& module : process.modules().all()) {
    if (module.is_vdso) vdso_ = module.extent;
  }
}

const FrameRule* AllocatorCode::libc_rule_at(uint64_t address) const {
  const MappedModule* libc = libc_.contains(address) ? process_->modules().at(address) : nullptr;
  if (libc == nullptr) return nullptr;
  if (!libc_table_) libc_table_ = std::make_shared<UnwindTable>(process_->open_file(*libc));
  return libc_table_->rule_at(address - libc->bias);
}

// Allocators call the C library with blocks in hand: to copy, to read the clock, and to take their locks.
bool AllocatorCode::was_called_by_allocator(const DwarfRegisters& registers) const {
  constexpr unsigned kMostFrames = 6;
  const CurrentStack stack(*process_);
  StackWalk walk(registers, stack, [this](uint64_t address) { return process_->modules().at(address) != nullptr; });
  for (unsigned depth = 0; depth < kMostFrames; ++depth) {
    if (!libc_.contains(walk.address()) && !vdso_.contains(walk.address())) break;
    if (walk.step(libc_rule_at(walk.address())) != StackWalk::Step::moved) break;
    if (any_contains(exact_spans_, walk.address())) return true;
  }
  return false;
}

bool AllocatorCode::holds(const SystemCallState& place, bool is_waiting, const Registers* registers) const {
  if (changes_mappings(place.number) || (!is_waiting && any_contains(spans_, place.instruction))) return true;
  if (is_waiting && !waits_for_lock(place)) return false;
  DwarfRegisters known{};
  known[kDwarfStackPointer] = place.stack_pointer;
  known[kDwarfProgramCounter] = place.instruction;
  return was_called_by_allocator(registers != nullptr ? to_dwarf_order(*registers) : known);
}

}  // namespace mprofiler::tracer
