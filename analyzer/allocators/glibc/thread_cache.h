// Follows which freed blocks sit in one thread's glibc cache, where glibc treats them as in use. glibc also fills the
// cache from its bins, which no event shows; the next malloc of that size corrects the model.
#pragma once

#include <array>
#include <vector>

#include "analyzer/layout/block_map.h"

namespace mprofiler::analyzer {

class ThreadCache {
 public:
  static constexpr uint64_t kDefaultDepth = 7;

  // Marks the freed block as cached, if there is room for it.
  bool offer(Block& freed, uint64_t depth) {
    const uint64_t index = (freed.usable - kSmallestUsable) / kStep;
    if (index >= kBins || ended_) return false;
    if (bins_.empty()) bins_.resize(kBins);
    Bin& bin = bins_[index];
    if (bin.count >= depth) return false;
    bin.addresses[bin.count++] = freed.address;
    freed.state = Block::State::cached;
    return true;
  }

  void on_allocate(const Event& event, BlockMap& blocks) {
    const uint64_t index = minus_or_zero(event.size + kStep - 1, kSmallestUsable) / kStep;
    if (index >= bins_.size() || bins_[index].count == 0) return;
    Bin& bin = bins_[index];
    if (bin.addresses[bin.count - 1] == event.address) {
      --bin.count;
    } else if (event.call == Call::malloc || event.call == Call::new_object || event.call == Call::new_array) {
      unwind(bin, event.address, blocks);
    }
  }

  // At the thread's end. Returns the addresses that were cached.
  std::vector<uint64_t> flush(BlockMap& blocks);

  void serialize(auto& archive) { archive(bins_, ended_); }

 private:
  static constexpr uint64_t kBins = 64, kSmallestUsable = 24, kStep = 16;

  struct Bin {
    uint64_t count = 0;
    std::array<uint64_t, kDefaultDepth> addresses{};
  };

  static void unwind(Bin& bin, uint64_t taken, BlockMap& blocks);

  std::vector<Bin> bins_;
  bool ended_ = false;
};

}  // namespace mprofiler::analyzer
