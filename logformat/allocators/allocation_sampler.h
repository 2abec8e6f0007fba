// Chooses the allocations that `--sample` records. The sampled bytes lie random, exponentially distributed distances
// apart, so a block of `size` bytes is chosen with the probability 1 - exp(-size / mean_bytes).
#pragma once

#include <cstdint>

namespace mprofiler::allocators {

class AllocationSampler {
 public:
  void start(uint64_t seed, uint64_t mean_bytes) {
    random_state_ = seed;
    draw_next(mean_bytes);
  }

  // True if the allocation is left out. Otherwise it is the sample, and stays so until draw_next is called.
  [[gnu::always_inline]] bool skips(uint64_t size) {
    if (size >= bytes_until_sample_) return false;
    bytes_until_sample_ -= size;
    return true;
  }

  void draw_next(uint64_t mean_bytes) {
    // SplitMix64.
    uint64_t bits = random_state_ += 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
    const double uniform = static_cast<double>(((bits ^ bits >> 31) >> 11) + 1) * 0x1p-53;
    bytes_until_sample_ = static_cast<int64_t>(-natural_logarithm(uniform) * static_cast<double>(mean_bytes)) + 1;
  }

 private:
  // ln(value) for value in (0, 1], to seven digits. The shim cannot use libm.
  static double natural_logarithm(double value) {
    const auto bits = __builtin_bit_cast(uint64_t, value);
    const double mantissa = __builtin_bit_cast(double, (bits & ((1ULL << 52) - 1)) | 1023ULL << 52);
    const double ratio = (mantissa - 1) / (mantissa + 1);
    double series = 0;
    for (int power = 13; power > 0; power -= 2) series = series * ratio * ratio + 1.0 / power;
    return 2 * ratio * series + (static_cast<int>(bits >> 52) - 1023) * 0.6931471805599453;
  }

  uint64_t bytes_until_sample_ = 0;
  uint64_t random_state_ = 0;
};

}  // namespace mprofiler::allocators
