#include "tracer/targets/core/core_process.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "logformat/support/error.h"
#include "logformat/support/page_size.h"
#include "logformat/support/text.h"
#include "tracer/targets/core/core_maps.h"

namespace mprofiler::tracer {

CoreProcess::CoreProcess(const CorePaths& paths)
    : core_(paths.core), files_(core_, paths), maps_(list_core_mappings(core_, files_)) {
  // Every process has a stack. Without it the libraries' data is missing too, and their files must not stand in for it.
  const auto is_private_memory = [&](const MapsLine& line) {
    return line.inode == 0 && line.is_writable && was_dumped(line.start);
  };
  if (std::ranges::none_of(maps_, is_private_memory)) {
    throw Error(printable(paths.core) +
                " holds none of the process's private memory; set bit 0 of its /proc/PID/coredump_filter");
  }
  modules_ = MappedModules(maps_, core_.notes().auxiliary, *this);
  complete_core_mappings(maps_, modules_);
  written_ = find_written_pages(core_, files_, maps_, modules_);
}

bool CoreProcess::was_dumped(uint64_t address) const {
  const CoreFile::Segment* segment = core_.segment_at(address);
  return segment != nullptr && address - segment->span.start < segment->dumped;
}

uint64_t CoreProcess::bytes_left_out(AddressSpan span) const {
  uint64_t bytes = span.size();
  auto line = std::ranges::upper_bound(maps_, span.start, {}, &MapsLine::end);
  for (; line != maps_.end() && line->start < span.end; ++line) {
    if (line->is_writable && line->inode == 0 && !was_dumped(line->start)) continue;
    bytes -= std::min(line->end, span.end) - std::max(line->start, span.start);
  }
  return bytes;
}

// A mapping in which nothing was ever written is not dumped. Nor is one that is marked with MADV_DONTDUMP, and the two
// look the same, so only a module's mappings are taken to be unwritten.
size_t CoreProcess::read_undumped(uint64_t address, char* bytes, size_t size) const {
  const MapsLine* line = find_mapping(maps_, address);
  if (line == nullptr || !line->is_readable || was_dumped(address)) return 0;
  const size_t count = std::min(size, line->end - address);
  if (line->inode != 0) {
    const MappedFile& file = *files_.find(line->name);
    return !file.code.empty() && file.read(line->offset + (address - line->start), bytes, count) ? count : 0;
  }
  if (modules_.at(line->start) == nullptr) return 0;
  std::memset(bytes, 0, count);
  return count;
}

size_t CoreProcess::read_some(uint64_t address, void* bytes, size_t size) const {
  size_t done = 0;
  while (done < size) {
    char* rest = static_cast<char*>(bytes) + done;
    size_t count = core_.read_some(address + done, rest, size - done);
    if (count == 0) count = read_undumped(address + done, rest, size - done);
    if (count == 0) break;
    done += count;
  }
  return done;
}

std::vector<AddressSpan> CoreProcess::written_parts(AddressSpan span) const {
  std::vector<AddressSpan> parts;
  auto part = std::ranges::upper_bound(written_.anonymous, span.start, {}, &AddressSpan::end);
  for (; part != written_.anonymous.end() && part->start < span.end && span.start < span.end; ++part) {
    parts.push_back({std::max(part->start, span.start), std::min(part->end, span.end)});
  }
  return parts;
}

std::optional<ElfFile> CoreProcess::open_file(const MappedModule& module) const {
  const MappedFile* mapped = files_.find(module.code_mapping.name);
  return mapped != nullptr ? ElfFile::open(mapped->file) : std::nullopt;
}

std::string CoreProcess::why_unreadable(uint64_t address) const {
  if (was_dumped(address)) return "is cut off the end of the core file";
  const MapsLine* line = find_mapping(maps_, address);
  if (line == nullptr) {
    return core_.notes().is_from_gdb ? "is not mapped, or is kept out of the core by MADV_DONTDUMP" : "is not mapped";
  }
  if (!line->is_readable) return "is not readable";
  if (line->inode == 0) return "is kept out of the core by MADV_DONTDUMP, or was never written";
  const std::string& failure = files_.find(line->name)->failure;
  return failure.empty() ? fmt::format("belongs to {}, which the core's coredump_filter left out", line->name)
                         : fmt::format("belongs to {}, which {}", line->name, failure);
}

}  // namespace mprofiler::tracer
