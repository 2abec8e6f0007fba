#include "tracer/inspect/glibc/malloc_code.h"

#include <libelf.h>

#include <algorithm>

#include "tracer/arch/arch.h"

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
  AddressSpan found{UINT64_MAX, 0};
  const auto file = process.open_file(module);
  for (const ElfFile::Segment& segment : file ? file->load_segments() : std::vector<ElfFile::Segment>()) {
    if (!segment.is_code) continue;
    const Elf_Data* data = elf_getdata_rawchunk(file->get(), segment.offset, segment.size, ELF_T_BYTE);
    if (data == nullptr) continue;
    const std::string_view code(static_cast<const char*>(data->d_buf), data->d_size);
    visit_loaded_addresses(code, module.bias + segment.address, [&](uint64_t place, uint64_t loaded) {
      if (loaded == main_arena) found = {std::min(found.start, place - kMargin), place + kMargin};
    });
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
