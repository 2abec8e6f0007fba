#include "tracer/inspect/mimalloc/heaps.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace mprofiler::tracer::mimalloc {
namespace {

const Slab* slab_with_block(std::span<const Segment> segments, uint64_t block) {
  const auto segment = std::ranges::upper_bound(segments, block, {}, [](const Segment& any) { return any.span.end; });
  if (segment == segments.end()) return nullptr;
  const auto slab = std::ranges::upper_bound(segment->slabs, block, {}, [](const Slab& any) { return any.pages.end; });
  return slab != segment->slabs.end() && slab->slots.has_slot_at(block) ? &*slab : nullptr;
}

// Returns the end of a sentence if it fails.
std::optional<std::string> follow_delayed_frees(const InspectedProcess& process, std::span<const Segment> segments,
                                                uint64_t block, absl::flat_hash_set<uint64_t>& found) {
  while (block != 0) {
    if (slab_with_block(segments, block) == nullptr) return "leads to an address that is not a block";
    if (!found.insert(block).second) return fmt::format("has the block at {:#x} twice", block);
    const auto link = process.read<uint64_t>(block);
    if (!link) return fmt::format("leads to {:#x}, and the memory there {}", block, process.why_unreadable(block));
    block = *link;
  }
  return std::nullopt;
}

}  // namespace

std::vector<uint64_t> read_heaps(const InspectedProcess& process, uint64_t main_heap, std::span<const Segment> segments,
                                 ReadingBuilder& reading) {
  std::map<uint64_t, uint64_t> page_counts{{main_heap, 0}};
  for (const Segment& segment : segments) {
    for (const Slab& slab : segment.slabs) {
      if (slab.page.heap != 0) ++page_counts[slab.page.heap];
    }
  }

  absl::flat_hash_set<uint64_t> delayed;
  for (const auto& [address, page_count] : page_counts) {
    Heap heap{};
    const size_t readable = process.read_some(address, &heap, sizeof heap);
    if (readable != sizeof heap) {
      reading.add_problem(fmt::format("One of mimalloc's heaps {}, so some freed blocks may count as in use.",
                                      process.why_unreadable(address + readable)));
      continue;
    }
    // The program's own heaps are blocks.
    if (heap.thread_data == address + sizeof heap || address == main_heap) {
      reading.add_metadata({address, address + sizeof heap});
      reading.add_metadata({heap.thread_data, heap.thread_data + kThreadDataBytes});
    }
    if (heap.page_count != page_count) {
      reading.add_problem("One of mimalloc's heaps counts other pages than were found in the segments.");
    }
    if (const auto fault = follow_delayed_frees(process, segments, heap.delayed_frees, delayed)) {
      reading.add_problem(fmt::format(
          "In one of mimalloc's heaps, the list of blocks that other threads freed {}, so some may count as in use.",
          *fault));
    }
  }
  std::vector<uint64_t> blocks(delayed.begin(), delayed.end());
  std::ranges::sort(blocks);
  return blocks;
}

}  // namespace mprofiler::tracer::mimalloc
