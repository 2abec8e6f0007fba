#include "tracer/targets/core/written_pages.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

void append_pages(std::vector<AddressSpan>& spans, AddressSpan pages) {
  if (spans.empty() || spans.back().end < pages.start) spans.push_back(pages);
  spans.back().end = pages.end;
}

// The pages of a segment that are not holes in the file.
std::vector<AddressSpan> pages_with_data(const CoreBytes& bytes, const CoreFile::Segment& segment) {
  std::vector<AddressSpan> parts;
  const uint64_t end = segment.offset + segment.present;
  for (uint64_t at = segment.offset; at < end;) {
    const off_t data = lseek(bytes.file.get(), at, SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    // A file system that cannot tell has data everywhere.
    const uint64_t first = data < 0 ? at : data;
    if (first >= end) break;
    const off_t hole = lseek(bytes.file.get(), first, SEEK_HOLE);
    at = hole <= static_cast<off_t>(first) ? end : std::min<uint64_t>(hole, end);
    append_pages(parts, {segment.span.start + page_floor(first - segment.offset),
                         segment.span.start + page_ceil(at - segment.offset)});
  }
  return parts;
}

// Whether holes are exact to the page. Other file systems, such as XFS and ZFS, fill or make holes as they see fit. A
// tool that copies in large blocks, as zstd does, leaves the starts or the ends of all holes at multiples of them.
bool has_exact_holes(const CoreFile& core) {
  constexpr off_t kLargeBlock = 32 << 10;
  const int file = core.bytes().file.get();
  struct statfs system {};
  if (core.bytes().is_copy || fstatfs(file, &system) != 0) return false;
  if (system.f_type != EXT4_SUPER_MAGIC && system.f_type != TMPFS_MAGIC) return false;
  // gcore does not align its segments.
  const auto is_aligned = [](const CoreFile::Segment& one) {
    return one.present == 0 || one.offset % page_size() == 0;
  };
  if (core.notes().is_from_gdb || !std::ranges::all_of(core.segments(), is_aligned)) return false;
  off_t starts = 0, ends = 0;
  for (off_t end = 0; starts % kLargeBlock == 0 || ends % kLargeBlock == 0;) {
    const off_t start = lseek(file, end, SEEK_HOLE);
    end = lseek(file, start, SEEK_DATA);
    if (start < 0 || end <= start) return false;
    starts |= start;
    ends |= end;
  }
  return true;
}

// Adds the pages of `part` that are not all zeros, and differ from those of `file` if there is one.
void add_changed_pages(const CoreFile& core, AddressSpan part, const MapsLine& line, const MappedFile* file,
                       std::vector<AddressSpan>& changed) {
  constexpr uint64_t kReadAtOnce = 256 << 10;
  std::string bytes(std::min(kReadAtOnce, part.size()), '\0');
  std::string original(page_size(), '\0');
  for (uint64_t start = part.start; start < part.end; start += kReadAtOnce) {
    const size_t count = core.read_some(start, bytes.data(), std::min(kReadAtOnce, part.end - start));
    for (size_t at = 0; at < count; at += page_size()) {
      const std::string_view page = std::string_view(bytes).substr(at, page_size());
      if (is_all_zero(page)) continue;
      if (file != nullptr && file->read(line.offset + (start + at - line.start), original.data(), page_size()) &&
          page == original) {
        continue;
      }
      append_pages(changed, {start + at, start + at + page_size()});
    }
  }
}

// Without a module's file, its code and constants are taken to be unchanged.
bool may_be_written(const MapsLine& line, const MappedModules& modules) {
  const MappedModule* module = modules.at(line.start);
  const auto overlaps = [&](AddressSpan data) { return data.start < line.end && line.start < data.end; };
  return module == nullptr || std::ranges::any_of(module->writable, overlaps);
}

}  // namespace

WrittenPages find_written_pages(const CoreFile& core, const MappedFiles& files, const std::vector<MapsLine>& maps,
                                const MappedModules& modules) {
  WrittenPages written{.is_by_holes = has_exact_holes(core)};
  std::vector<AddressSpan> shared;
  for (const CoreFile::Segment& segment : core.segments()) {
    const MapsLine* line = find_mapping(maps, segment.span.start);
    if (line == nullptr || line->start != segment.span.start || line->name.starts_with("[v")) continue;
    // Without the list of files, what cannot be written to is taken for a part of one.
    if (core.notes().files.empty() && !line->is_writable) continue;
    const MappedFile* file = line->inode != 0 && !line->is_shared ? files.find(line->name) : nullptr;
    if (file != nullptr && !file->file && !may_be_written(*line, modules)) continue;
    for (const AddressSpan part : pages_with_data(core.bytes(), segment)) {
      if (line->inode == 0 && written.is_by_holes) {
        append_pages(written.anonymous, part);
      } else {
        add_changed_pages(core, part, *line, file, line->is_shared ? shared : written.anonymous);
      }
    }
  }
  for (const AddressSpan span : shared) written.shared_bytes += span.size();
  return written;
}

}  // namespace mprofiler::tracer
