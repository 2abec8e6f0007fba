#include "tracer/inspect/mimalloc/segments.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/log/limits.h"

namespace mprofiler::tracer::mimalloc {
namespace {

bool is_sound(const SegmentHeader& header, uint64_t address, const std::vector<MapsLine>& maps) {
  if (header.slices < 2 || header.slices > (logformat::limits::kAddressEnd - address) / kSliceBytes) return false;
  return header.header_slices == 1 && header.is_huge <= 1 &&
         (header.is_huge != 0 || header.slices == kSlicesPerSegment) &&
         header.page_entries == std::min(header.slices, kSlicesPerSegment) &&
         find_mapping(maps, address + header.slices * kSliceBytes - 1) != nullptr;
}

std::optional<Slab> slab_of(const Page& page, AddressSpan pages) {
  const uint64_t first = pages.start + (page.block_size <= Page::kLargestShifted ? Page::kShift : 0);
  const uint64_t size = page.block_size < Page::kHugeSize ? page.block_size : pages.size();
  if (size % 8 != 0 || page.reserved != (pages.end - first) / size || page.capacity > page.reserved ||
      page.used > page.capacity) {
    return std::nullopt;
  }
  return Slab{.pages = pages, .slots = {.first = first, .size = size, .count = page.capacity}, .page = page};
}

// Returns the end of a sentence if it fails.
std::optional<std::string> read_slabs(const InspectedProcess& process, Segment& segment, ReadingBuilder& reading) {
  const SegmentHeader& header = segment.header;
  // The table of a free segment is not kept in order.
  if (header.used_pages == 0 && header.thread == 0) return std::nullopt;
  std::vector<Page> pages(header.is_huge != 0 ? 2 : kSlicesPerSegment);
  const uint64_t table = segment.span.start + sizeof header;
  const size_t readable = process.read_some(table, pages.data(), pages.size() * sizeof(Page));
  if (readable != pages.size() * sizeof(Page)) return process.why_unreadable(table + readable);

  uint64_t used = 0;
  for (uint64_t index = header.header_slices; index < header.slices; index += pages[index].slices) {
    if (index >= pages.size()) return "is damaged";
    const Page& page = pages[index];
    if (page.slices == 0 || page.slices > header.slices - index || page.offset_to_first != 0) return "is damaged";
    if (page.block_size == 0) continue;
    ++used;
    const uint64_t start = segment.span.start + index * kSliceBytes;
    const AddressSpan span{start, start + page.slices * kSliceBytes};
    if (const auto slab = slab_of(page, span)) {
      segment.slabs.push_back(*slab);
    } else {
      reading.add_unread(span, fmt::format("The description of mimalloc's page at {:#x} is damaged.", start));
    }
  }
  if (used != header.used_pages) return "disagrees with its count of pages";
  return std::nullopt;
}

bool may_hold_segments(const MapsLine& line) {
  const bool is_anonymous = line.inode == 0 || line.name.starts_with("/anon_hugepage");
  return is_anonymous && line.is_writable && !line.is_shared;
}

}  // namespace

std::vector<Segment> read_segments(const InspectedProcess& process, uint64_t cookie, ReadingBuilder& reading) {
  std::vector<Segment> segments;
  uint64_t taken_until = 0;
  for (const MapsLine& line : process.maps()) {
    if (!may_hold_segments(line) || line.end > logformat::limits::kAddressEnd) continue;
    for (uint64_t address = (line.start + kSegmentBytes - 1) / kSegmentBytes * kSegmentBytes; address < line.end;
         address += kSegmentBytes) {
      if (address < taken_until) continue;
      const auto lose = [&](uint64_t end, std::string_view why) {
        reading.add_unread({address, end}, fmt::format("The header of mimalloc's segment at {:#x} {}.", address, why));
      };
      const auto header = process.read<SegmentHeader>(address);
      if (!header) {
        reading.add_problem(fmt::format("One of mimalloc's segments may begin at {:#x}, but the memory there {}.",
                                        address, process.why_unreadable(address)));
      }
      if (!header || header->cookie != (address ^ cookie)) continue;
      if (!is_sound(*header, address, process.maps())) {
        lose(std::min(line.end, address + kSegmentBytes), "is damaged");
        continue;
      }
      // In memory that was reserved at the start, a free segment keeps its header while its later parts are reused.
      if (!segments.empty()) segments.back().span.end = std::min(segments.back().span.end, address);
      Segment segment{.span = {address, address + header->slices * kSliceBytes}, .header = *header};
      if (header->used_pages != 0) taken_until = segment.span.end;
      if (const auto fault = read_slabs(process, segment, reading)) {
        lose(segment.span.end, *fault);
      } else {
        segments.push_back(std::move(segment));
      }
    }
  }
  return segments;
}

}  // namespace mprofiler::tracer::mimalloc
