// Notices that a process allocates in a way that is not recorded, whatever the allocator.
//
// It goes by addresses, since totals say little: a heap may hold far more than its live blocks, and a program may
// allocate far more than it ever holds. The address space is divided into zones. A zone is *explained* once a recorded
// block or mapping has touched it, and the guard adds up the resident anonymous memory of all other zones.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "logformat/log/records.h"

namespace mprofiler::tracer {

// For one program image.
class MemoryGuard {
 public:
  // What a process shares with those that it forks, which inherit its memory.
  struct Family;

  // With `is_late`, all that is mapped at the first sample counts as explained.
  MemoryGuard(pid_t pid, bool is_late);

  const std::shared_ptr<Family>& family() const { return family_; }
  void join(std::shared_ptr<Family> family) { family_ = std::move(family); }

  // For every allocation, so it is nearly always two comparisons.
  void note_block(uint64_t address, uint64_t size) {
    const uint64_t zone = address >> kZoneBits;
    if (recent_zones_[zone % recent_zones_.size()] != zone || (address + size) >> kZoneBits != zone) [[unlikely]] {
      note_new_block(address, size);
    }
  }
  // For any event.
  void note(const logformat::Event& event);
  void note_thread_count(uint64_t threads) { most_threads_ = std::max(most_threads_, threads); }
  // All that the program has mapped itself, without a file.
  uint64_t mapped_bytes() const { return mapped_bytes_; }

  // `sample_again` takes a sample that includes huge pages. A sample without mappings says nothing.
  void examine(const logformat::Residency& sample,
               const std::function<std::optional<logformat::Residency>()>& sample_again);
  // When all events are in. If calls were missed, a text that follows the process's name; once for each family.
  std::optional<std::string> conclude();

 private:
  // A zone is as large as a huge page, all of which becomes resident for a single block.
  static constexpr unsigned kZoneBits = 21;

  using BytesByZone = std::map<uint64_t, uint64_t>;

  void note_new_block(uint64_t address, uint64_t size);
  void explain(uint64_t start, uint64_t end);
  void explain_stacks(const logformat::Residency& sample);
  BytesByZone unexplained_in(const logformat::Residency& sample) const;
  uint64_t still_unexplained(const BytesByZone& zones) const;
  uint64_t tolerance() const;

  pid_t pid_;
  std::shared_ptr<Family> family_;
  std::array<uint32_t, 4096> recent_zones_{};  // explained ones, each at its number modulo the size
  uint64_t mapped_bytes_ = 0, peak_rss_ = 0, most_threads_ = 0;
  // The worst sample so far. A call that was under way may explain it later.
  BytesByZone suspects_;
  uint64_t allowance_ = 0;  // for that sample
};

}  // namespace mprofiler::tracer
