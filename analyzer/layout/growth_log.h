#pragma once

#include <cstdint>
#include <vector>

namespace mprofiler::analyzer {

// The size of a heap at a bounded number of evenly spaced events of its life.
class GrowthLog {
 public:
  struct Entry {
    uint64_t index = 0;  // of the event
    uint64_t size = 0;   // just before it
  };

  void tick(uint64_t index, uint64_t size) {
    if (--countdown_ == 0) add({index, size});
  }

  const std::vector<Entry>& entries() const { return entries_; }

  void serialize(auto& archive) { archive(entries_, stride_, countdown_); }

 private:
  static constexpr size_t kCapacity = 128;

  [[gnu::noinline]] void add(Entry entry) {
    if (entries_.size() == kCapacity) {
      for (size_t kept = 0; kept < kCapacity / 2; ++kept) entries_[kept] = entries_[2 * kept];
      entries_.resize(kCapacity / 2);
      stride_ *= 2;
    }
    entries_.push_back(entry);
    countdown_ = stride_;
  }

  std::vector<Entry> entries_;
  uint64_t stride_ = 1;
  uint64_t countdown_ = 1;
};

}  // namespace mprofiler::analyzer
