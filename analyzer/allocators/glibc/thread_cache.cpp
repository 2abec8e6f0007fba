#include "analyzer/allocators/glibc/thread_cache.h"

namespace mprofiler::analyzer {

void mark_as_uncached(uint64_t address, BlockMap& blocks) {
  Block* block = blocks.find_for_writing(address);
  if (block != nullptr && block->state == Block::State::cached) block->state = Block::State::freed;
}

bool ThreadCache::restore(Block& freed) {
  if (!offer(freed, kLargestDepth)) return false;
  Bin& bin = bins_[(freed.usable - kSmallestUsable) / kStep];
  bin.unordered = bin.addresses.size();
  return true;
}

// malloc takes the newest cached block, so those that are newer than `taken` were not in the cache after all.
void ThreadCache::unwind(Bin& bin, uint64_t taken, BlockMap& blocks) {
  std::vector<uint64_t>& addresses = bin.addresses;
  while (!addresses.empty()) {
    if (addresses.size() == bin.unordered) {
      if (const auto found = std::ranges::find(addresses, taken); found != addresses.end()) {
        std::swap(*found, addresses.back());
      }
      --bin.unordered;
    }
    const uint64_t address = addresses.back();
    addresses.pop_back();
    if (address == taken) return;
    mark_as_uncached(address, blocks);
  }
}

std::vector<uint64_t> ThreadCache::take_all() {
  std::vector<uint64_t> addresses;
  for (const Bin& bin : bins_) addresses.insert(addresses.end(), bin.addresses.begin(), bin.addresses.end());
  bins_ = std::vector<Bin>();
  return addresses;
}

}  // namespace mprofiler::analyzer
