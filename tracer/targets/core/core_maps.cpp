#include "tracer/targets/core/core_maps.h"

#include <elf.h>

#include <algorithm>

#include "logformat/support/page_size.h"
#include "tracer/arch/arch.h"

namespace mprofiler::tracer {
namespace {

auto first_ending_above(std::vector<MapsLine>& maps, uint64_t address) {
  return std::ranges::upper_bound(maps, address, {}, &MapsLine::end);
}

void name_kernel_mappings(std::vector<MapsLine>& maps, const CoreNotes& notes) {
  const auto name = [&](uint64_t address, const char* text) {
    const auto line = first_ending_above(maps, address);
    if (address == 0 || line == maps.end() || line->start > address || line->inode != 0) return maps.end();
    line->name = text;
    return line;
  };
  name(notes.auxiliary_value(AT_RANDOM), "[stack]");
  auto line = name(notes.auxiliary_value(AT_SYSINFO_EHDR), "[vdso]");
  // The kernel's clocks lie just below the vDSO. gcore leaves them out.
  while (line != maps.end() && line != maps.begin() && !notes.is_from_gdb) {
    const uint64_t start = line->start;
    if (--line; line->end != start || line->inode != 0 || !line->is_readable || line->is_writable) break;
    line->name = "[vvar]";
  }
}

// Names the brk heap, if the kernel started it at a random distance above `base`.
bool name_heap_above(std::vector<MapsLine>& maps, uint64_t base) {
  const auto is_unnamed = [&](auto line) { return line != maps.end() && line->inode == 0 && line->name.empty(); };
  auto line = first_ending_above(maps, base);
  if (!is_unnamed(line) || line->start > base + kLargestBreakGap) return false;
  // madvise and mprotect split a mapping.
  for (uint64_t end = line->start; is_unnamed(line) && line->start == end; end = (line++)->end) line->name = "[heap]";
  return true;
}

}  // namespace

std::vector<MapsLine> list_core_mappings(const CoreFile& core, const MappedFiles& files) {
  std::map<uint64_t, MapsLine> by_start;
  for (const CoreFile::Segment& segment : core.segments()) {
    by_start[segment.span.start] = {.start = segment.span.start,
                                    .end = segment.span.end,
                                    .is_readable = (segment.flags & PF_R) != 0,
                                    .is_writable = (segment.flags & PF_W) != 0,
                                    .is_executable = (segment.flags & PF_X) != 0};
  }
  for (const CoreNotes::FileMapping& mapping : core.notes().files) {
    if (!can_be_mapping(mapping.span)) continue;
    const MappedFile& file = *files.find(mapping.path);
    const auto [entry, is_new] = by_start.try_emplace(mapping.span.start);
    MapsLine& line = entry->second;
    if (is_new) {
      line = {.start = mapping.span.start,
              .end = mapping.span.end,
              .is_readable = true,
              .is_executable = std::ranges::count(file.code, mapping.span.start, &AddressSpan::start) != 0};
    }
    line.offset = mapping.offset;
    line.inode = file.number;
    line.name = mapping.path;
  }

  std::vector<MapsLine> maps;
  for (auto& [start, line] : by_start) {
    if (maps.empty() || start >= maps.back().end) maps.push_back(std::move(line));
  }
  name_kernel_mappings(maps, core.notes());
  return maps;
}

void complete_core_mappings(std::vector<MapsLine>& maps, const MappedModules& modules) {
  const MappedModule* program = modules.program();
  if (program != nullptr && !name_heap_above(maps, kLoneProgramBreak)) {
    name_heap_above(maps, page_ceil(program->extent.end));
  }
  // Shared memory, whether from mmap, shmget or memfd_create, is a file without a name.
  for (MapsLine& line : maps) line.is_shared = line.name.ends_with(kDeletedSuffix) && modules.at(line.start) == nullptr;
}

}  // namespace mprofiler::tracer
