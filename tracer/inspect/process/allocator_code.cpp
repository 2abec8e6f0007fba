#include "tracer/inspect/process/allocator_code.h"

#include <sys/syscall.h>

#include <algorithm>

namespace mprofiler::tracer {
namespace {

bool changes_mappings(long call) {
  return call == SYS_mmap || call == SYS_munmap || call == SYS_brk || call == SYS_madvise || call == SYS_mprotect ||
         call == SYS_mremap;
}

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
  if (const MappedModule* libc = process.modules().glibc(process)) {
    libc_ = libc->extent;
    syscall_function_ = libc->find_export(process, "syscall");
  }
}

bool AllocatorCode::holds(const SystemCallState& place, bool is_waiting) const {
  if (changes_mappings(place.number) || (!is_waiting && any_contains(spans_, place.instruction))) return true;
  // Allocators call small functions of the C library, which have no frame, so the return address is on top of the
  // stack. tcmalloc waits for its locks in syscall(), with blocks in hand. Any other wait may be a long one.
  const AddressSpan callees = is_waiting ? syscall_function_ : libc_;
  return callees.contains(place.instruction) &&
         any_contains(exact_spans_, process_->current_word(place.stack_pointer).value_or(0));
}

}  // namespace mprofiler::tracer
