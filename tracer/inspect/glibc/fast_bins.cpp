#include "tracer/inspect/glibc/fast_bins.h"

#include <fmt/core.h>

#include <bit>

#include "logformat/log/limits.h"

namespace mprofiler::tracer::glibc {
namespace {

// Following a link in the process takes about a tenth of the time that walking this much of the heap does.
constexpr uint64_t kHeapBytesPerLink = 64 << 10;
constexpr uint64_t kFewestLinks = 256, kMostLinks = 1 << 20;

constexpr uint64_t chunk_size_of_bin(size_t bin) { return kSmallestChunk + bin * kAlignment; }

}  // namespace

FastBins::FastBins(const MallocState& state, const Arena& arena)
    : state_(state), arena_(arena), links_(state.malloc.layout), extent_{kPageSize, logformat::limits::kAddressEnd} {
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

void FastBins::add_candidate(uint64_t address, uint64_t next_and_bin) {
  const uint64_t start = address / kPageSize * kPageSize, slot = address % kPageSize / kAlignment;
  if (pages_.empty() || pages_.back().start != start) {
    pages_.push_back({.start = start, .first_candidate = candidates_.size()});
  }
  pages_.back().bits[slot / 64] |= uint64_t{1} << slot % 64;
  candidates_.push_back(next_and_bin);
}

// Says for each candidate whether it is in a list.
std::vector<bool> FastBins::follow_long_lists() {
  const uint64_t end_of_list = candidates_.size(), nowhere = end_of_list + 1;
  absl::flat_hash_map<uint64_t, const Page*> pages(pages_.size());
  for (const Page& page : pages_) pages[page.start] = &page;
  const auto index_of = [&](uint64_t address) -> uint64_t {
    const auto found = pages.find(address / kPageSize * kPageSize);
    if (found == pages.end()) return address == 0 ? end_of_list : nowhere;
    const Page& page = *found->second;
    const uint64_t slot = address % kPageSize / kAlignment, bit = uint64_t{1} << slot % 64;
    if ((page.bits[slot / 64] & bit) == 0) return nowhere;
    uint64_t index = page.first_candidate + std::popcount(page.bits[slot / 64] & (bit - 1));
    for (size_t word = 0; word < slot / 64; ++word) index += std::popcount(page.bits[word]);
    return index;
  };
  // These lookups do not wait for each other, as they would while a list is followed.
  for (uint64_t& link : candidates_) link = index_of(link - link % kAlignment) * kAlignment + link % kAlignment;

  std::vector<bool> is_listed(candidates_.size());
  for (size_t bin = 0; bin < Arena::kFastBins; ++bin) {
    if ((long_bins_ >> bin & 1) == 0) continue;
    uint64_t index = index_of(arena_.fast_bins[bin]);
    while (index < end_of_list && candidates_[index] % kAlignment == bin && !is_listed[index]) {
      is_listed[index] = true;
      index = candidates_[index] / kAlignment;
    }
    if (index != end_of_list) report_damage(bin);
  }
  return is_listed;
}

void FastBins::add_long_lists() {
  if (!needs_walk()) return;
  const std::vector<bool> is_listed = follow_long_lists();
  std::array<ReadingBuilder::Kind, Arena::kFastBins> kinds{};
  for (size_t bin = 0; bin < Arena::kFastBins; ++bin) {
    if ((long_bins_ >> bin & 1) != 0) kinds[bin] = kind_of_bin(bin);
  }
  size_t index = 0;
  for (const Page& page : pages_) {
    for (size_t word = 0; word < page.bits.size(); ++word) {
      for (uint64_t bits = page.bits[word]; bits != 0; bits &= bits - 1, ++index) {
        const uint64_t address = page.start + (word * 64 + std::countr_zero(bits)) * kAlignment;
        if (is_listed[index]) state_.reading.add_blocks(address + kBlockOffset, kinds[candidates_[index] % kAlignment]);
      }
    }
  }
}

}  // namespace mprofiler::tracer::glibc
