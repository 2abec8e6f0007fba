#include "analyzer/allocators/glibc/thread_cache.h"

namespace mprofiler::analyzer {

bool add_cache_structure(const Reading& reading, const logformat::ReadThread& thread, StackId maker, BlockMap& blocks) {
  const auto region = std::ranges::upper_bound(reading.regions, thread.cache_address, {},
                                               [](const Region& one) { return one.range.end; });
  if (region == reading.regions.end() || !region->is_arena() || thread.cache_size > kSmallestPage) return false;
  Block block{.address = thread.cache_address, .usable = ThreadCache::usable_for(thread.cache_size)};
  if (block.address < region->range.start + kSmallestPage || block.end() > region->range.end) return false;
  block.stack = maker;
  block.call = Call::malloc;
  block.placement = region->kind == Region::Kind::brk_heap ? Placement::main_arena : Placement::thread_arena;
  block.state = Block::State::cached;
  const Block* live = blocks.before(block.end());
  if (blocks.last_live_in({block.address, block.end()}) != nullptr ||
      (live != nullptr && live->live() && live->end() > block.address)) {
    return false;
  }
  std::vector<Block> none;
  blocks.insert(block, none);
  return true;
}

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
