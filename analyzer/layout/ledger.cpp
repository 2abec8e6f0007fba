#include "analyzer/layout/ledger.h"

namespace mprofiler::analyzer {

RegionUsage measure_region(const HeapLayout& heap, const Region& region) {
  const BlockMap& blocks = heap.blocks_at(region.range.start);
  RegionUsage usage{region, measure_occupancy(blocks, region.range)};
  Ledger& ledger = usage.ledger;
  Occupancy resident = usage.occupancy;
  // Most regions are nearly all resident, so it is cheaper to take away what is not.
  for (const Range absent : missing_from(heap.resident, region.range)) {
    const Occupancy part = measure_occupancy(blocks, absent);
    resident.requested = minus_or_zero(resident.requested, part.requested);
    resident.free = minus_or_zero(resident.free, part.free);
    resident.free_in_whole_pages = minus_or_zero(resident.free_in_whole_pages, part.free_in_whole_pages);
    ledger.untouched += part.requested;
  }
  ledger.rss_anon = heap.resident.bytes_in(region.range);
  // What an aligned block leaves of its own mapping can serve no other block.
  const uint64_t free = region.kind == Region::Kind::mapped ? 0 : std::min(resident.free, ledger.rss_anon);
  ledger.retained = std::min(resident.free_in_whole_pages, free);
  ledger.pinned = free - ledger.retained;
  ledger.live = std::min(resident.requested, ledger.rss_anon - free);
  ledger.overhead = ledger.rss_anon - free - ledger.live;
  ledger.measured = heap.measured;
  return usage;
}

namespace {

void add_object_usage(const RegionUsage& part, ObjectUsage& usage) {
  usage.arena_bytes += part.region.range.size();
  usage.resident += part.ledger.rss_anon;
  usage.objects += part.occupancy.blocks;
  usage.used += part.occupancy.used;
  usage.waste += part.ledger.waste();
  usage.retained += part.ledger.retained;
}

Ledger::Items itemise_other(const HeapLayout& heap) {
  Ledger::Items items;
  RangeSet rest = heap.resident_outside_regions();

  using Type = logformat::Mapping::Type;
  const std::vector<PageSample::Mapping> none;
  const auto& known = heap.sample ? heap.sample->mappings : none;
  for (const PageSample::Mapping& mapping : known) {
    if (mapping.type == Type::profiler) items.profiler += rest.remove(mapping.range);
    if (mapping.type == Type::file) items.data += rest.remove(mapping.range);
  }
  if (heap.reading) {
    items.unread = rest.remove(heap.reading->unread);
    items.allocator = rest.remove(heap.reading->metadata);
  }
  heap.mappings.for_each_live(
      kAllAddresses, [&](const Block& mapping) { items.mappings += rest.remove(mapping.extent().touched_pages()); });
  for (const PageSample::Mapping& mapping : known) {
    if (mapping.type == Type::stack) {
      items.stacks += rest.remove(mapping.range);
    } else if (!heap.is_read() && heap.space.bytes_in(mapping.range) != 0) {
      items.allocator += rest.remove(mapping.range);
    }
  }
  items.unexplained = rest.bytes();
  return items;
}

}  // namespace

Ratios Ratios::of(uint64_t used, uint64_t free, uint64_t largest_gaps) {
  if (free == 0) return {};
  const double free_ratio = static_cast<double>(free) / static_cast<double>(used + free);
  const double fragmentation = 1 - static_cast<double>(largest_gaps) / static_cast<double>(free);
  return {free_ratio, fragmentation, fragmentation * (1 - free_ratio)};
}

HeapUsage measure_usage(const HeapLayout& heap) {
  HeapUsage usage;
  Ledger& ledger = usage.ledger;
  uint64_t used = 0, free = 0, largest_gaps = 0;
  for (const Region& region : heap.regions) {
    const RegionUsage& part = usage.regions.emplace_back(measure_region(heap, region));
    for (const auto line : {&Ledger::live, &Ledger::overhead, &Ledger::pinned, &Ledger::retained, &Ledger::untouched}) {
      ledger.*line += part.ledger.*line;
    }
    if (region.kind == Region::Kind::mapped) continue;
    if (region.kind == Region::Kind::pymalloc) add_object_usage(part, usage.objects);
    used += part.occupancy.used;
    free += part.occupancy.free;
    largest_gaps += part.occupancy.largest_gap;
  }
  usage.objects.arenas = heap.objects.arenas.size();
  usage.ratios = Ratios::of(used, free, largest_gaps);

  Ledger::Items& items = ledger.other_items = itemise_other(heap);
  // The kernel's counter and its page tables are read at slightly different times, and the counter lags.
  if (heap.sample && heap.measured) {
    items.unexplained += minus_or_zero(heap.sample->rss_anon, heap.sample->resident.bytes());
  }
  ledger.other =
      items.stacks + items.data + items.mappings + items.allocator + items.profiler + items.unread + items.unexplained;
  ledger.rss_anon = ledger.live + ledger.overhead + ledger.waste() + ledger.other;
  ledger.measured = heap.measured;
  return usage;
}

}  // namespace mprofiler::analyzer
