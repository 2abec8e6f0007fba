#include "tracer/inspect/interface/reading_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/sort/flat_stable_sort/flat_stable_sort.hpp>
#include <utility>

#include "logformat/log/limits.h"
#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

using logformat::BlockKind;
using logformat::Placement;
using logformat::limits::kAddressEnd;
using Run = HeapReading::Run;

constexpr uint64_t kMostProblems = 8;

bool is_possible(AddressSpan span) { return span.start < span.end && span.end <= kAddressEnd; }

AddressSpan touched_pages(AddressSpan span) { return {page_floor(span.start), page_ceil(span.end)}; }

void sort_and_join(std::vector<AddressSpan>& spans, bool joins_neighbours) {
  std::ranges::sort(spans, {}, &AddressSpan::start);
  std::vector<AddressSpan> joined;
  for (const AddressSpan span : spans) {
    if (joined.empty() || span.start >= joined.back().end + (joins_neighbours ? 1 : 0)) joined.push_back(span);
    joined.back().end = std::max(joined.back().end, span.end);
  }
  spans = std::move(joined);
}

// Readers add long ascending stretches, which this sort merges in little time and memory.
void sort_runs(std::deque<Run>& runs) {
  const auto is_lower = [](const Run& one, const Run& other) { return one.address < other.address; };
  if (!std::ranges::is_sorted(runs, is_lower)) boost::sort::flat_stable_sort(runs.begin(), runs.end(), is_lower);
}

// The first of the ascending `spans` that ends above `address`.
auto first_above(const std::vector<AddressSpan>& spans, uint64_t address) {
  return std::ranges::upper_bound(spans, address, {}, &AddressSpan::end);
}

}  // namespace

// No entry stands for less than a word of written memory, except those for blocks and pages that were never written.
ReadingBuilder::ReadingBuilder(uint64_t written_bytes, bool wants_blocks_in_use)
    : entries_left_(written_bytes / 8 + (1 << 20)) {
  reading_.record.has_blocks_in_use = wants_blocks_in_use;
}

void ReadingBuilder::count_entry() {
  if (entries_left_ == 0) throw Overflow();
  --entries_left_;
}

void ReadingBuilder::add_span(std::vector<AddressSpan>& list, AddressSpan span) {
  count_entry();
  if (is_possible(span)) list.push_back(span);
}

void ReadingBuilder::add_region(AddressSpan pages, logformat::RegionTraits traits) {
  count_entry();
  if (!is_possible(pages)) return;
  reading_.regions.push_back({pages, traits});
  region_bytes_ += pages.size();
}

void ReadingBuilder::add_slab(AddressSpan pages) {
  if (pages.size() > page_size()) add_span(reading_.slabs, pages);
}

ReadingBuilder::Kind ReadingBuilder::kind(BlockKind kind) {
  constexpr size_t kMostKinds = logformat::limits::kRecordItems / 2;
  kind.usable = std::clamp<uint64_t>(kind.usable, 1, kAddressEnd);
  kind.stride = std::clamp(kind.stride, kind.usable, kAddressEnd);
  kind.blocks = 0;
  const uint64_t traits = logformat::RegionTraits{.placement = kind.placement, .arena = kind.arena}.packed();
  const auto [entry, is_new] =
      kinds_.try_emplace({kind.usable, kind.stride, traits << 2 | static_cast<uint8_t>(kind.state),
                          uint64_t{kind.object_type} << 32 | kind.tid},
                         static_cast<Kind>(kinds_.size()));
  if (is_new) reading_.record.kinds.push_back(kind);
  if (kinds_.size() > kMostKinds) throw Overflow();
  return entry->second;
}

void ReadingBuilder::add_blocks(uint64_t address, Kind kind, uint64_t count) {
  constexpr uint64_t kLongest = logformat::ReadingPart::kLongestRun;
  const auto index = static_cast<uint32_t>(kind);
  const BlockKind& traits = reading_.record.kinds[index];
  const bool is_in_use = traits.state == BlockKind::State::in_use;
  if (is_in_use && !wants_blocks_in_use()) return;
  uint64_t bytes = 0;
  if (address >= kAddressEnd || __builtin_mul_overflow(count, traits.stride, &bytes) || bytes > kAddressEnd - address) {
    return add_problem(fmt::format("The allocator names blocks at {:#x} that cannot exist.", address));
  }

  GrowingRuns& runs = is_in_use ? runs_in_use_ : freed_runs_;
  while (count > 0) {
    if (runs.last_end != address || runs.last.kind != index || runs.last.count == kLongest) {
      count_entry();
      if (runs.last.count != 0) runs.closed.push_back(runs.last);
      runs.last = {.address = address, .kind = index};
    }
    const uint64_t taken = std::min(count, kLongest - runs.last.count);
    runs.last.count += taken;
    address += taken * traits.stride;
    runs.last_end = address;
    count -= taken;
  }
}

void ReadingBuilder::add_setting(std::string name, std::string value) {
  reading_.record.settings.push_back({std::move(name), std::move(value)});
}

void ReadingBuilder::add_problem(std::string why) {
  std::vector<std::string>& problems = reading_.record.problems;
  if (std::ranges::count(problems, why) == 0 && problem_count_++ < kMostProblems) problems.push_back(std::move(why));
}

void ReadingBuilder::add_unread(AddressSpan span, std::string why) {
  add_problem(std::move(why));
  if (is_possible(span)) add_span(reading_.unread, touched_pages(span));
}

void ReadingBuilder::settle_regions() {
  std::vector<HeapReading::Region> given = std::move(reading_.regions);
  std::ranges::sort(given, {}, [](const HeapReading::Region& region) { return region.span.start; });
  uint64_t covered = 0;
  for (auto& [span, traits] : given) {
    const uint64_t before = std::exchange(covered, std::max(covered, span.end));
    const bool overlaps = span.start < before;
    span = touched_pages(span);
    if (overlaps) {
      reading_.unread.push_back({span.start, std::min(span.end, page_ceil(before))});
      add_problem(fmt::format("The allocator has two uses for the pages at {:#x}.", span.start));
    } else {
      // An allocator's own pages may be smaller than the kernel's.
      span.start = std::max(span.start, page_ceil(before));
    }
  }
  sort_and_join(reading_.unread, true);

  std::vector<HeapReading::Region>& settled = reading_.regions = {};
  const auto keep = [&](AddressSpan span, logformat::RegionTraits traits) {
    if (span.start >= span.end) return;
    const bool joins = traits.placement == Placement::unknown || traits.placement == Placement::mapped;
    if (!joins || settled.empty() || settled.back().span.end != span.start || settled.back().traits != traits) {
      settled.push_back({span, traits});
    }
    settled.back().span.end = span.end;
  };
  for (auto [span, traits] : given) {
    for (auto hole = first_above(reading_.unread, span.start); hole != reading_.unread.end() && hole->start < span.end;
         ++hole) {
      keep({span.start, hole->start}, {.placement = traits.placement, .arena = traits.arena});
      span.start = hole->end;
    }
    keep(span, traits);
  }
}

// Merges the two lists of runs block by block.
void ReadingBuilder::settle_blocks() {
  for (GrowingRuns* runs : {&runs_in_use_, &freed_runs_}) {
    if (runs->last.count != 0) runs->closed.push_back(runs->last);
    sort_runs(runs->closed);
  }
  std::deque<Run>&in_use = runs_in_use_.closed, &freed = freed_runs_.closed, &settled = reading_.runs;
  std::vector<BlockKind>& kinds = reading_.record.kinds;
  auto region = reading_.regions.begin();
  uint64_t covered = 0;

  const auto keep = [&](uint64_t address, uint32_t index) {
    BlockKind& kind = kinds[index];
    const uint64_t end = address + kind.usable;
    while (region != reading_.regions.end() && region->span.end <= address) ++region;
    if (region == reading_.regions.end() || address < region->span.start || end > region->span.end) {
      const auto hole = first_above(reading_.unread, address);
      if (hole != reading_.unread.end() && hole->start < end) return;
      return add_problem(fmt::format("The block at {:#x} lies outside the allocator's pages.", address));
    }
    if (address < covered) return add_problem(fmt::format("The block at {:#x} overlaps another.", address));
    covered = end;
    ++kind.blocks;
    if (settled.empty() || settled.back().kind != index ||
        settled.back().count == logformat::ReadingPart::kLongestRun ||
        settled.back().address + settled.back().count * kind.stride != address) {
      settled.push_back({.address = address, .kind = index});
    }
    ++settled.back().count;
  };
  const auto drop_first = [&](std::deque<Run>& runs) {
    runs.front().address += kinds[runs.front().kind].stride;
    if (--runs.front().count == 0) runs.pop_front();
  };
  while (!in_use.empty() || !freed.empty()) {
    const bool is_freed = !freed.empty() && (in_use.empty() || freed.front().address <= in_use.front().address);
    const Run first = is_freed ? freed.front() : in_use.front();
    keep(first.address, first.kind);
    if (is_freed) drop_first(freed);
    if (!in_use.empty() && in_use.front().address == first.address) drop_first(in_use);
  }
}

HeapReading ReadingBuilder::finish(const std::vector<InspectedThread>& threads) && {
  settle_regions();
  settle_blocks();
  sort_and_join(reading_.slabs, false);
  sort_and_join(reading_.free_runs, true);
  sort_and_join(reading_.metadata, true);
  for (const InspectedThread& thread : threads) {
    const bool has_arena = arenas_.contains(thread.tid);
    reading_.record.threads.push_back({.tid = static_cast<uint32_t>(thread.tid),
                                       .name = thread.name,
                                       .has_arena = has_arena,
                                       .arena = has_arena ? arenas_[thread.tid] : 0,
                                       .cache_address = caches_[thread.tid].start,
                                       .cache_size = caches_[thread.tid].size()});
  }
  if (problem_count_ > kMostProblems) {
    reading_.record.problems.push_back(fmt::format("There are {} more problems.", problem_count_ - kMostProblems));
  }
  return std::move(reading_);
}

}  // namespace mprofiler::tracer
