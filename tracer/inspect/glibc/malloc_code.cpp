#include "tracer/inspect/glibc/malloc_code.h"

#include <libelf.h>

#include <algorithm>
#include <cstring>

namespace mprofiler::tracer::glibc {
namespace {

// malloc's inner functions lie before those that it exports.
AddressSpan code_by_exports(const InspectedProcess& process, const MappedModule& module) {
  constexpr uint64_t kInnerFunctions = 24 << 10;
  AddressSpan found{UINT64_MAX, 0};
  for (const char* name : {"__libc_malloc", "__libc_free", "__libc_calloc", "malloc_trim", "malloc_info"}) {
    const AddressSpan function = module.find_export(process, name);
    if (!module.extent.contains(function.start)) continue;
    found = {std::min(found.start, function.start - kInnerFunctions), std::max(found.end, function.end)};
  }
  return found;
}

// malloc's functions lie together, and only they load the address of the main arena.
AddressSpan code_by_references(const InspectedProcess& process, const MappedModule& module, uint64_t main_arena) {
  // For the functions at either end that do not load it.
  constexpr uint64_t kMargin = 4 << 10;
  // This opcode, a byte that says "relative to the next instruction", and a distance of four bytes.
  constexpr unsigned char kLea = 0x8d, kModeBits = 0xc7, kRelative = 0x05, kLength = 6;
  AddressSpan found{UINT64_MAX, 0};
  const auto file = process.open_file(module);
  for (const ElfFile::Segment& segment : file ? file->load_segments() : std::vector<ElfFile::Segment>()) {
    if (!segment.is_code) continue;
    const Elf_Data* data = elf_getdata_rawchunk(file->get(), segment.offset, segment.size, ELF_T_BYTE);
    for (size_t at = 0; data != nullptr && at + kLength <= data->d_size; ++at) {
      const unsigned char* code = static_cast<const unsigned char*>(data->d_buf) + at;
      if (code[0] != kLea || (code[1] & kModeBits) != kRelative) continue;
      int32_t distance = 0;
      std::memcpy(&distance, code + 2, sizeof distance);
      const uint64_t next = module.bias + segment.address + at + kLength;
      if (next + distance == main_arena) found = {std::min(found.start, next - kMargin), next + kMargin};
    }
  }
  return found;
}

}  // namespace

AddressSpan find_malloc_code(const InspectedProcess& process, const MappedModule& module, uint64_t main_arena) {
  const AddressSpan code =
      module.is_program ? code_by_references(process, module, main_arena) : code_by_exports(process, module);
  return code.end != 0 ? code : AddressSpan{module.code_mapping.start, module.code_end};
}

}  // namespace mprofiler::tracer::glibc
