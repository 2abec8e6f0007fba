#include "tracer/inspect/glibc/fast_bins.h"

#include <fmt/core.h>

#include "logformat/log/limits.h"

namespace mprofiler::tracer::glibc {
namespace {

// Following a link in the process takes about a tenth of the time that walking this much of the heap does.
constexpr uint64_t kHeapBytesPerLink = 64 << 10;
constexpr uint64_t kFewestLinks = 256, kMostLinks = 1 << 20;

constexpr uint64_t chunk_size_of_bin(size_t bin) { return kSmallestChunk + bin * kAlignment; }

}  // namespace

FastBins::FastBins(const MallocState& state, const Arena& arena)
    : state_(state),
      arena_(arena),
      links_(state.malloc.layout),
      extent_{kSmallestPage, logformat::limits::kAddressEnd} {
  if (arena.number == 0 && arena.is_contiguous) extent_ = {state.parameters.main_heap_start, arena.fields.top};
  if (!arena.heaps.empty()) extent_ = arena.heaps[0].pages;
  for (const Arena::Heap& heap : arena.heaps) {
    extent_ = {std::min(extent_.start, heap.pages.start), std::max(extent_.end, heap.pages.end)};
  }
  uint64_t links_left = std::min(kFewestLinks + arena.fields.system_bytes / kHeapBytesPerLink, kMostLinks);
  for (size_t bin = 0; bin < Arena::kFastBins; ++bin) {
    if (arena.fast_bins[bin] != 0 && !add_short_list(bin, links_left)) long_bins_ |= 1U << bin;
  }
}

ReadingBuilder::Kind FastBins::kind_of_bin(size_t bin) const {
  return state_.reading.kind(arena_.kind_of(chunk_size_of_bin(bin), logformat::BlockKind::State::deferred));
}

void FastBins::report_damage(size_t bin) const {
  state_.reading.add_problem(
      fmt::format("In {}, the fast bin for blocks of {} bytes is damaged or cannot be read, so some freed blocks may "
                  "count as in use. A double free, or a write to a freed block, does that.",
                  arena_.name(), chunk_size_of_bin(bin) - 8));
}

// False if the list is long, as one with a loop is.
bool FastBins::add_short_list(size_t bin, uint64_t& links_left) {
  links_.learn_from(state_.process, arena_.fast_bins[bin], 0);
  std::vector<uint64_t> chunks;
  for (uint64_t address = arena_.fast_bins[bin]; address != 0; --links_left) {
    if (links_left == 0) return false;
    const auto chunk = state_.process.read<Chunk>(address);
    if (!chunk || address % kAlignment != 0 || !extent_.contains(address) || chunk->size() != chunk_size_of_bin(bin)) {
      report_damage(bin);
      break;
    }
    chunks.push_back(address);
    address = links_.next(address, *chunk);
  }
  for (const uint64_t address : chunks) state_.reading.add_blocks(address + kBlockOffset, kind_of_bin(bin));
  return true;
}

void FastBins::add_long_lists() {
  if (!needs_walk()) return;
  std::array<uint64_t, Arena::kFastBins> heads{};
  std::array<ReadingBuilder::Kind, Arena::kFastBins> kinds{};
  for (size_t bin = 0; bin < Arena::kFastBins; ++bin) {
    if ((long_bins_ >> bin & 1) == 0) continue;
    heads[bin] = arena_.fast_bins[bin];
    kinds[bin] = kind_of_bin(bin);
  }
  for (const size_t bin : long_lists_.follow(heads)) report_damage(bin);
  long_lists_.for_each_member(
      [&](uint64_t address, size_t bin) { state_.reading.add_blocks(address + kBlockOffset, kinds[bin]); });
}

}  // namespace mprofiler::tracer::glibc
