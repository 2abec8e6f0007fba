#include "tracer/inspect/glibc/thread_locals.h"

#include <elf.h>

#include <algorithm>
#include <set>

#include "tracer/arch/arch.h"

namespace mprofiler::tracer::glibc {
namespace {

// No program has more thread-local storage than a thread has stack.
constexpr int64_t kMostThreadLocalBytes = 8 << 20;

// The C library is linked last, so its variables end the data.
std::vector<int64_t> words_from_the_end(int64_t start, uint64_t bytes) {
  std::vector<int64_t> offsets;
  const auto words = static_cast<int64_t>(std::min<uint64_t>(bytes, kMostThreadLocalBytes) + 7) / 8;
  for (int64_t word = words; word-- > 0;) offsets.push_back(start / 8 * 8 + word * 8);
  return offsets;
}

std::vector<int64_t> offsets_in_program(const Memory& memory, const MappedModule& program) {
  const Elf64_Ehdr header = memory.read<Elf64_Ehdr>(program.extent.start).value_or(Elf64_Ehdr{});
  for (uint64_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = memory.read<Elf64_Phdr>(program.extent.start + header.e_phoff + index * sizeof(Elf64_Phdr));
    if (!segment || segment->p_type != PT_TLS) continue;
    if (std::max(segment->p_memsz, segment->p_align) > kMostThreadLocalBytes) break;
    return words_from_the_end(thread_data_offset(*segment), segment->p_memsz);
  }
  return {};
}

// The library's code reads each offset from its own table of addresses, where nothing else is slightly below 0.
std::vector<int64_t> negative_offsets_in(const Memory& memory, const std::vector<AddressSpan>& data) {
  std::set<int64_t> offsets;
  for (const AddressSpan part : data) {
    for (uint64_t at = part.start; at < part.end; at += 8) {
      const int64_t offset = memory.read<int64_t>(at).value_or(0);
      if (offset < 0 && offset % 8 == 0 && offset >= -kMostThreadLocalBytes) offsets.insert(offset);
    }
  }
  return {offsets.rbegin(), offsets.rend()};
}

// A thread has a table of each module's data. That of the C library begins with pointers to its locale and resolver.
std::vector<int64_t> offsets_by_module_table(const Memory& memory, uint64_t thread_register, AddressSpan libc) {
  constexpr uint64_t kEntryBytes = 16, kMostModules = 1024, kMostBytesOfLibrary = 256;
  const uint64_t table = memory.read<uint64_t>(thread_register).value_or(0);
  const uint64_t count = std::min(memory.read<uint64_t>(table - kEntryBytes).value_or(0), kMostModules);
  std::vector<int64_t> offsets;
  for (uint64_t module = 1; module <= count; ++module) {
    const uint64_t start = memory.read<uint64_t>(table + module * kEntryBytes).value_or(0);
    const auto first = memory.read<std::array<uint64_t, 2>>(start).value_or(std::array<uint64_t, 2>());
    if (start - thread_register > kMostThreadLocalBytes) continue;
    if (!libc.contains(first[0]) && !libc.contains(first[1])) continue;
    for (uint64_t at = 0; at < kMostBytesOfLibrary; at += 8)
      offsets.push_back(static_cast<int64_t>(start + at - thread_register));
  }
  return offsets;
}

}  // namespace

ThreadLocals find_thread_locals(const Memory& memory, const MappedModule& module,
                                const std::vector<AddressSpan>& data) {
  if (module.is_program) return {.offsets = offsets_in_program(memory, module)};
  if (kStorageFollowsDescriptor) return {.library = module.extent};
  return {.offsets = negative_offsets_in(memory, data)};
}

std::vector<int64_t> thread_local_offsets(const InspectedProcess& process, const Memory& memory,
                                          const ThreadLocals& known) {
  if (!known.library) return known.offsets;
  for (const InspectedThread& thread : process.threads()) {
    auto offsets = offsets_by_module_table(memory, thread_register_of(memory, thread.thread_pointer), known.library);
    if (!offsets.empty()) return offsets;
  }
  return {};
}

}  // namespace mprofiler::tracer::glibc
