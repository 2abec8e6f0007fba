#include "analyzer/analysis/outside_heap.h"

#include "analyzer/layout/occupancy.h"
#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

using MappingType = logformat::Mapping::Type;

}  // namespace

bool OutsideHeap::is_mapped_by_runtime(StackId stack) const {
  const Sites& sites = analysis_->sites();
  return runtime_ && base_name(sites.location(sites.native_of(stack)).module) == runtime_->module;
}

void OutsideHeap::claim_mapped_by_program(RangeSet& rest, Take take) const {
  heap_->mappings.for_each_live(kAllAddresses, [&](const Block& mapping) {
    const bool is_runtime = is_mapped_by_runtime(mapping.stack);
    take({.cause = Cause::mapping,
          .variety = is_runtime ? Variety::runtime_heap : Variety::plain,
          .bytes = rest.remove(mapping.extent().touched_pages()),
          .stack = mapping.stack,
          .name = is_runtime ? runtime_->name : "",
          .count = 1});
  });
}

void OutsideHeap::claim_stack(const ThreadStack& stack, RangeSet& rest, Take take) const {
  using State = ThreadStack::State;
  take({.cause = Cause::thread_stacks,
        .bytes = rest.remove(stack.range),
        .stack = stack.creator != StackId::none ? stack.creator : stacks_->stand_in(StandIn::stacks),
        .count = stack.state != State::inherited ? 1U : 0U,
        .ended = stack.state == State::ended || stack.state == State::unjoined ? 1U : 0U,
        .unjoined = stack.state == State::unjoined ? 1U : 0U});
}

// A module's variables lie in its own mappings, or directly behind them.
void OutsideHeap::claim_static_data(RangeSet& rest, Take take) const {
  if (!heap_->sample) return;
  const std::vector<logformat::NamedMapping>& files = pages_->mappings;
  for (const PageSample::Mapping& mapping : heap_->sample->mappings) {
    if (mapping.type != MappingType::file) continue;
    const auto above = std::ranges::upper_bound(files, mapping.range.start, {}, &logformat::NamedMapping::start);
    const bool is_named = above != files.begin() && std::prev(above)->end >= mapping.range.start;
    const uint64_t end =
        is_named && std::prev(above)->data_end != 0 ? page_ceil(std::prev(above)->data_end) : UINT64_MAX;
    take({.cause = Cause::mapping,
          .variety = Variety::static_data,
          .bytes = rest.remove(mapping.range.within({0, end})),
          .stack = is_named ? stacks_->stand_in(std::prev(above)->name) : stacks_->stand_in(StandIn::data),
          .name = is_named ? stacks_->mapping_name(std::prev(above)->name) : ""});
  }
}

// Where every call that maps memory was recorded, nothing should be left. Go makes its own system calls.
uint64_t OutsideHeap::claim_rest(const RangeSet& rest, Take take) const {
  const Trace& trace = analysis_->trace();
  const bool is_inspected = trace.quality().inspected;
  const bool is_go = runtime_ && runtime_->name == "Go";
  const bool is_heap_known = heap_->is_whole || (is_inspected && trace.quality().complete);
  if (!is_go && (!is_heap_known || (!is_inspected && !has_unrecorded_past(trace, heap_->process)))) return rest.bytes();
  take({.cause = Cause::mapping,
        .variety = runtime_ ? Variety::runtime_heap : Variety::plain,
        .bytes = rest.bytes(),
        .stack = stacks_->stand_in(StandIn::anonymous),
        .name = runtime_ ? runtime_->name : ""});
  return 0;
}

uint64_t OutsideHeap::claim_anonymous(RangeSet rest, Take take) const {
  if (!heap_->sample) return rest.bytes();
  const auto take_as = [&](StandIn owner, Variety variety, uint64_t bytes) {
    take({.cause = Cause::mapping, .variety = variety, .bytes = bytes, .stack = stacks_->stand_in(owner)});
  };
  for (const PageSample::Mapping& mapping : heap_->sample->mappings) {
    if (mapping.type != MappingType::profiler) continue;
    take_as(StandIn::profiler, Variety::profiler_data, rest.remove(mapping.range));
  }
  uint64_t unread = 0;
  if (heap_->reading) {
    unread = rest.remove(heap_->reading->unread);
    take_as(StandIn::allocator, Variety::allocator_tables, rest.remove(heap_->reading->metadata));
  }
  // A stack may lie in one of the program's mappings, and one of those below a stack of unknown size.
  const std::vector<ThreadStack> stacks = find_thread_stacks(*heap_, *pages_);
  for (const ThreadStack& stack : stacks) {
    if (stack.is_size_known) claim_stack(stack, rest, take);
  }
  claim_mapped_by_program(rest, take);
  for (const ThreadStack& stack : stacks) claim_stack(stack, rest, take);
  claim_static_data(rest, take);
  for (const PageSample::Mapping& mapping : heap_->sample->mappings) {
    if (heap_->is_read() || heap_->space.bytes_in(mapping.range) == 0) continue;
    take_as(StandIn::allocator, Variety::allocator_tables, rest.remove(mapping.range));
  }
  return unread + claim_rest(rest, take);
}

// The kernel gives one figure for mappings that it has joined, so their calls share it by size.
void OutsideHeap::claim_named_mapping(const logformat::NamedMapping& mapping, StackId otherwise, double scale,
                                      Take take) const {
  const Range whole{mapping.start, mapping.end};
  const auto take_part = [&](StackId stack, uint64_t size) {
    const double share = scale * static_cast<double>(size) / static_cast<double>(whole.size());
    take({.cause = mapping.is_shared_memory ? Cause::shared_memory : Cause::file_pages,
          .bytes = to_count(share * static_cast<double>(mapping.bytes)),
          .stack = stack,
          .name = stacks_->mapping_name(mapping.name),
          .count = 1,
          .dirty = mapping.is_shared_memory ? 0 : to_count(share * static_cast<double>(mapping.dirty)),
          .locked = to_count(share * static_cast<double>(mapping.locked))});
  };
  uint64_t left = whole.size();
  for_each_extent(heap_->mappings, whole, [&](const Block& call, Range part) {
    const uint64_t size = std::min(part.touched_pages().size(), left);
    take_part(call.stack, size);
    left -= size;
  });
  take_part(otherwise, left);
}

// The kernel rounds each mapping's figure down, and its totals are exact.
void OutsideHeap::claim_named(const ProcessShare& share, Take take) const {
  uint64_t files = 0;
  for (const logformat::NamedMapping& mapping : pages_->mappings) files += mapping.is_shared_memory ? 0 : mapping.bytes;
  const uint64_t rounded_away =
      std::min<uint64_t>(minus_or_zero(share.file, files), pages_->mappings.size() * 4 * kKiB);
  const double scale = static_cast<double>(std::min(files + rounded_away, share.file)) / static_cast<double>(files | 1);
  const logformat::NamedMapping* below = nullptr;
  StackId owner = StackId::none;
  for (const logformat::NamedMapping& mapping : pages_->mappings) {
    // mprotect splits a System V segment, and only its first part starts where it was attached.
    const auto segment = heap_->origins->segments.find(mapping.start);
    if (segment != heap_->origins->segments.end() && stacks_->mapping_name(mapping.name).starts_with("/SYSV")) {
      owner = segment->second;
    } else if (below == nullptr || below->name != mapping.name || below->end != mapping.start) {
      owner = stacks_->stand_in(mapping.name);
    }
    below = &mapping;
    if (mapping.bytes != 0) claim_named_mapping(mapping, owner, mapping.is_shared_memory ? 1 : scale, take);
  }
}

}  // namespace mprofiler::analyzer
