#include "tracer/sources/residency/residency_sampler.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "logformat/support/page_size.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/residency/zero_pages.h"

namespace mprofiler::tracer {
namespace {

using logformat::Mapping;

std::string read_from_start(const Descriptor& file) {
  std::string text;
  std::array<char, 16384> buffer;
  for (ssize_t count = 0; (count = pread(file.get(), buffer.data(), buffer.size(), text.size())) > 0;) {
    text.append(buffer.data(), count);
  }
  return text;
}

}  // namespace

Mapping::Type classify_mapping(const MapsLine& line, const MapsLine* previous,
                               const ResidencySampler::Landmarks& landmarks) {
  if (line.name == "[heap]") return Mapping::Type::brk_heap;
  if (line.start >= landmarks.shim_start && line.end < landmarks.shim_end + page_size()) return Mapping::Type::profiler;
  if (line.inode != 0) return Mapping::Type::file;
  const auto stack = std::ranges::lower_bound(landmarks.stack_addresses, line.start);
  if (line.name == "[stack]" || (stack != landmarks.stack_addresses.end() && *stack < line.end)) {
    return Mapping::Type::stack;
  }
  const bool follows_data = previous != nullptr && previous->inode != 0 && previous->is_writable &&
                            !previous->is_shared && previous->end == line.start;
  return follows_data && line.name.empty() ? Mapping::Type::file : Mapping::Type::anonymous;
}

std::vector<uint64_t> to_runs(uint64_t start, const std::vector<PageRange>& ranges) {
  std::vector<uint64_t> runs;
  for (const PageRange& range : ranges) {
    if (runs.empty() || range.start != start) runs.insert(runs.end(), {(range.start - start) / page_size(), 0});
    runs.back() += (range.end - range.start) / page_size();
    start = range.end;
  }
  return runs;
}

ResidencySampler::ResidencySampler(pid_t pid, Method method) : pid_(pid), method_(method) {
  open_files(living_id_of(pid));
}

void ResidencySampler::open_files(pid_t id) {
  opened_through_ = id;
  maps_ = open_for_reading(proc_path(id, "maps"));
  pagemap_ = open_for_reading(proc_path(id, "pagemap"));
}

std::optional<uint64_t> ResidencySampler::rss_anon() const { return status_number(living_id_of(pid_), "RssAnon"); }

std::vector<PageRange> ResidencySampler::resident_pages(const MapsLine& line) {
  std::vector<PageRange> ranges;
  if (method_ == Method::best && !scan_resident_pages(pagemap_, line.start, line.end, ranges)) {
    method_ = Method::pagemap_entries;
  }
  if (method_ == Method::pagemap_entries && line.is_readable) {
    read_resident_pages(pagemap_, line.start, line.end, ranges);
  }
  return ranges;
}

std::optional<logformat::Residency> ResidencySampler::sample(const Landmarks& landmarks, bool is_thorough) {
  const pid_t id = living_id_of(pid_);
  // The first thread's files outlast it, but those of the others do not.
  if (opened_through_ != pid_ && id != pid_ && id != opened_through_) open_files(id);
  if (!is_permitted()) return std::nullopt;
  const std::vector<MapsLine> lines = parse_maps(method_ == Method::totals ? "" : read_from_start(maps_));
  logformat::Residency sample;
  std::vector<std::vector<PageRange>> pages;
  bool has_shared = false;
  for (const MapsLine& line : lines) {
    const bool is_code = line.is_executable && !line.is_writable && (line.inode != 0 || line.name.starts_with("[v"));
    if (line.is_shared || is_code || line.name.starts_with("[vvar")) continue;
    std::vector<PageRange> ranges = resident_pages(line);
    if (line.inode != 0 && ranges.empty()) continue;
    has_shared |= std::ranges::any_of(ranges, &PageRange::is_shared);
    const Mapping::Type type = classify_mapping(line, &line == lines.data() ? nullptr : &line - 1, landmarks);
    sample.mappings.push_back({line.start, line.end, type, line.name});
    pages.push_back(std::move(ranges));
  }

  const std::string status = read_proc(id, "status");
  sample.rss_anon = keyed_number(status, "RssAnon").value_or(0);
  sample.rss_file = keyed_number(status, "RssFile").value_or(0);
  sample.rss_shared = keyed_number(status, "RssShmem").value_or(0);
  sample.peak_rss = keyed_number(status, "VmHWM").value_or(0);
  sample.swapped = keyed_number(status, "VmSwap").value_or(0);
  if ((is_thorough && method_ != Method::totals) || has_shared) {
    const std::string rollup = read_proc(id, "smaps_rollup");
    // The counters behind status can lag by some pages per CPU; this walks the page tables.
    sample.rss_anon = keyed_number(rollup, "Anonymous").value_or(sample.rss_anon);
    sample.huge = is_thorough ? keyed_number(rollup, "AnonHugePages").value_or(0) : 0;
    sample.lazily_freed = is_thorough ? keyed_number(rollup, "LazyFree").value_or(0) : 0;
    if (has_shared) remove_zero_pages(id, rollup, pages);
  }
  // If the image went meanwhile, some of these figures are another's, or missing.
  char first = 0;
  if (sample.rss_anon == 0 || !read_at(maps_, 0, &first, 1)) return std::nullopt;

  for (size_t index = 0; index < pages.size(); ++index) {
    sample.mappings[index].runs = to_runs(sample.mappings[index].start, pages[index]);
  }
  return sample;
}

}  // namespace mprofiler::tracer
