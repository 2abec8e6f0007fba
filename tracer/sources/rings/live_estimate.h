// Live bytes for the status line and for sampled recordings, without a table of every block.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cmath>
#include <cstdint>

namespace mprofiler::tracer {

class LiveEstimate {
 public:
  // `sample_bytes` is the recording's; above 0, every block that it is given is kept.
  explicit LiveEstimate(uint64_t sample_bytes) : sample_bytes_(static_cast<double>(sample_bytes)) {}

  void add(uint64_t address, uint64_t size) {
    uint64_t weight = size;
    if (sample_bytes_ > 0) {
      weight = size == 0
                   ? 0
                   : std::llround(static_cast<double>(size) / -std::expm1(-static_cast<double>(size) / sample_bytes_));
    } else if (size < kAlwaysKept) {
      if ((address * 0x9E3779B97F4A7C15ULL >> 32) % kOneIn != 0) return;
      weight *= kOneIn;
    }
    uint64_t& known = weights_[address];
    bytes_ += weight - known;
    known = weight;
  }

  // False if the block was not kept.
  bool remove(uint64_t address) {
    const auto block = weights_.find(address);
    if (block == weights_.end()) return false;
    bytes_ -= block->second;
    weights_.erase(block);
    return true;
  }

  bool has(uint64_t address) const { return weights_.contains(address); }
  uint64_t bytes() const { return bytes_; }

 private:
  static constexpr uint64_t kAlwaysKept = 4096, kOneIn = 64;

  double sample_bytes_;
  uint64_t bytes_ = 0;
  absl::flat_hash_map<uint64_t, uint64_t> weights_;
};

}  // namespace mprofiler::tracer
