#include "analyzer/allocators/glibc/thread_cache.h"

namespace mprofiler::analyzer {

// malloc takes the newest cached block, so those that are newer than `taken` were not in the cache after all.
void ThreadCache::unwind(Bin& bin, uint64_t taken, BlockMap& blocks) {
  while (bin.count > 0) {
    const uint64_t address = bin.addresses[--bin.count];
    if (address == taken) return;
    Block* block = blocks.find_for_writing(address);
    if (block != nullptr && block->state == Block::State::cached) block->state = Block::State::freed;
  }
}

std::vector<uint64_t> ThreadCache::flush(BlockMap& blocks) {
  std::vector<uint64_t> addresses;
  for (Bin& bin : bins_) {
    addresses.insert(addresses.end(), bin.addresses.begin(), bin.addresses.begin() + bin.count);
    unwind(bin, 0, blocks);
  }
  bins_ = std::vector<Bin>();
  ended_ = true;
  return addresses;
}

}  // namespace mprofiler::analyzer
