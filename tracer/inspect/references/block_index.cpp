#include "tracer/inspect/references/block_index.h"

#include <algorithm>

namespace mprofiler::tracer {

BlockIndex::BlockIndex(const HeapReading& reading) : kinds_(reading.record.kinds) {
  runs_.reserve(reading.runs.size());
  for (const HeapReading::Run& run : reading.runs) {
    if (kinds_[run.kind].state != logformat::BlockKind::State::in_use) continue;
    runs_.push_back({.address = run.address, .kind = run.kind, .first_number = block_count_});
    block_count_ += run.count;
  }
  for (size_t next = 0; next < runs_.size();) {
    const uint64_t zone = runs_[next].address / kZoneBytes;
    zones_[zone] = runs_below_.size();
    for (uint64_t page = 0; page <= kZonePages; ++page) {
      while (next < runs_.size() && runs_[next].address < zone * kZoneBytes + page * kSmallestPage) ++next;
      runs_below_.push_back(next);
    }
  }
}

std::optional<BlockIndex::Place> BlockIndex::find(uint64_t address) const {
  const Run *first = runs_.data(), *last = first + runs_.size();
  if (const auto zone = zones_.find(address / kZoneBytes); zone != zones_.end()) {
    const uint32_t* below = &runs_below_[zone->second + address % kZoneBytes / kSmallestPage];
    last = first + below[1];
    first += below[0];
  }
  const Run* above = std::partition_point(first, last, [&](const Run& run) { return run.address <= address; });
  if (above == runs_.data()) return std::nullopt;
  const Run& run = above[-1];
  const logformat::BlockKind& kind = kinds_[run.kind];
  const uint64_t index = (address - run.address) / kind.stride, start = run.address + index * kind.stride;
  if (index >= count_of(run) || address - start >= kind.usable) return std::nullopt;
  using logformat::Placement;
  return Place{.number = static_cast<uint32_t>(run.first_number + index),
               .block = {start, start + kind.usable},
               .is_in_arena = kind.placement == Placement::main_arena || kind.placement == Placement::thread_arena};
}

}  // namespace mprofiler::tracer
