// Follows which freed blocks sit in one thread's glibc cache, where glibc treats them as in use. glibc also fills the
// cache from its bins, which no event shows; the next malloc of that size, or the next reading, corrects the model.
#pragma once

#include <vector>

#include "analyzer/layout/block_map.h"
#include "analyzer/layout/reading.h"

namespace mprofiler::analyzer {

class ThreadCache {
 public:
  static constexpr uint64_t kDefaultDepth = 7;
  // A bin is searched from end to end, so a deeper one is followed only this far.
  static constexpr uint64_t kLargestDepth = 256;

  // From 2.42 on, larger blocks can be cached on request. Only readings show those.
  static constexpr uint64_t kLargestUsable = 1032;

  static constexpr uint64_t usable_for(uint64_t size) {
    return kSmallestUsable + minus_or_zero(size + kStep - 1, kSmallestUsable) / kStep * kStep;
  }

  // Marks the freed block as cached, if there is room for it.
  [[gnu::always_inline]] bool offer(Block& freed, uint64_t depth) {
    const uint64_t index = (freed.usable - kSmallestUsable) / kStep;
    if (index >= kBins || ended_) return false;
    if (bins_.empty()) bins_.resize(kBins);
    std::vector<uint64_t>& addresses = bins_[index].addresses;
    if (addresses.size() >= depth) return false;
    addresses.push_back(freed.address);
    freed.state = Block::State::cached;
    return true;
  }

  // As offer, for a block that a reading found here. A reading does not say in which order they will be reused.
  bool restore(Block& freed);

  void on_allocate(const Event& event, BlockMap& blocks) {
    const uint64_t index = minus_or_zero(event.size + kStep - 1, kSmallestUsable) / kStep;
    if (index >= bins_.size() || bins_[index].addresses.empty()) return;
    Bin& bin = bins_[index];
    if (bin.addresses.back() == event.address && bin.addresses.size() > bin.unordered) {
      bin.addresses.pop_back();
    } else if (event.call == Call::malloc || event.call == Call::new_object || event.call == Call::new_array ||
               (bin.unordered != 0 && std::ranges::count(bin.addresses, event.address) != 0)) {
      unwind(bin, event.address, blocks);
    }
  }

  // Empties it, and returns the addresses that it held. Their blocks keep their state.
  std::vector<uint64_t> take_all();
  // The thread has ended, and caches no more.
  void close() { ended_ = true; }

  void serialize(auto& archive) { archive(bins_, ended_); }

 private:
  static constexpr uint64_t kBins = 64, kSmallestUsable = 24, kStep = 16;

  struct Bin {
    std::vector<uint64_t> addresses;  // the newest is last
    uint64_t unordered = 0;           // so many of the first come from a reading

    void serialize(auto& archive) { archive(addresses, unordered); }
  };

  static void unwind(Bin& bin, uint64_t taken, BlockMap& blocks);

  std::vector<Bin> bins_;
  bool ended_ = false;
};

// Enters the block that holds the lists of a thread's cache, which is in use for glibc though no call made it. It
// counts as a cached block of `maker`. False if it lies in no arena, or where it cannot keep any page from being
// returned.
bool add_cache_structure(const Reading& reading, const logformat::ReadThread& thread, StackId maker, BlockMap& blocks);

// No call has released such a block.
inline bool is_cache_structure(const Block& block) { return !block.live() && block.call == Call::malloc; }

// The block at this address, if there still is one, is in no cache.
void mark_as_uncached(uint64_t address, BlockMap& blocks);

}  // namespace mprofiler::analyzer
