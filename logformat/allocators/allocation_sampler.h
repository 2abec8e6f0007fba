// Chooses the allocations that `--sample` records. The calls are laid end to end, and points fall on them at random,
// exponentially distributed distances. Each call takes up its size, and then a surcharge that is the same for all
// sizes:
//
//     |   size   |+| size |+|      size      |+|
//          ^              ^
//        sample      extra sample
//
// So a block is a sample with the probability 1 - exp(-size / mean_bytes), whatever the surcharge, and all estimates of
// bytes and calls rest on those. But a few small blocks can pin a large heap, and samples would miss them. Extra
// samples are there to name such blocks, and count in no total.
#pragma once

#include <cstdint>

namespace mprofiler::allocators {

// One call in 2^spacing is an extra sample. The spacing grows as a process takes them, so that a short run has enough
// to name a site with a hundredth of its calls, and a long one pays little.
struct ExtraSchedule {
  static constexpr uint64_t kSamplesPerStep = 512;
  static constexpr unsigned kFirstSpacing = 6;
  // The last spacing still gives a sample for every 16 MiB that a site pins. It is wider where it would cost more than
  // the samples of blocks of kUsualSize do.
  static constexpr unsigned kLastSpacing = 12;
  static constexpr uint64_t kUsualSize = 128;

  static constexpr uint8_t spacing(uint64_t taken, uint64_t mean_bytes) {
    unsigned last = kLastSpacing;
    while (mean_bytes >> last > kUsualSize) ++last;
    const uint64_t reached = kFirstSpacing + taken / kSamplesPerStep;
    return reached < last ? reached : last;
  }

  // How many a new process counts as taken already. A recording of many short processes would otherwise spend all its
  // time in the first steps.
  static constexpr uint64_t head_start(uint64_t taken_by_all) {
    constexpr uint64_t kShare = 8, kMost = 4 * kSamplesPerStep;
    return taken_by_all / kShare < kMost ? taken_by_all / kShare : kMost;
  }
};

class AllocationSampler {
 public:
  void start(uint64_t seed, uint64_t mean_bytes, uint64_t extras_taken) {
    random_state_ = seed;
    draw_next(mean_bytes, extras_taken);
  }

  // True if the allocation is left out. Otherwise it is chosen, and stays so until draw_next is called.
  [[gnu::always_inline]] bool skips(uint64_t size) {
    const uint64_t length = size + surcharge_;
    if (length >= bytes_until_sample_) return false;
    bytes_until_sample_ -= length;
    return true;
  }

  // For the allocation that is chosen: the spacing if it is an extra sample, and otherwise 0.
  uint8_t extra_spacing(uint64_t size) const { return size < bytes_until_sample_ ? spacing_ : 0; }

  // `extras_taken` counts those of the whole process.
  void draw_next(uint64_t mean_bytes, uint64_t extras_taken) {
    spacing_ = ExtraSchedule::spacing(extras_taken, mean_bytes);
    surcharge_ = mean_bytes >> spacing_;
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
  uint64_t surcharge_ = 0;
  uint64_t random_state_ = 0;
  uint8_t spacing_ = 0;
};

}  // namespace mprofiler::allocators
