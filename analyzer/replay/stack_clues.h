// What a trace with only some of a process's calls says about the blocks of a reading, beyond the live blocks that it
// counts. Copies are cheap.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "analyzer/layout/block_map.h"
#include "analyzer/layout/copy_on_write.h"
#include "analyzer/layout/reading.h"
#include "analyzer/trace/trace.h"

namespace mprofiler::analyzer {

// Whether the process began its recording with blocks that the trace does not know.
bool has_unrecorded_past(const Trace& trace, ProcessId process);

class StackClues {
 public:
  // `index` is the event's place in the trace.
  void on_extra_event(const Event& event, uint64_t index);
  // `block` is as it was when live.
  void on_release(const Block& block, const Event& event, uint64_t index);
  // For each reading of a process with an unrecorded past.
  void on_late_reading(const Reading& reading);
  void on_fork() { earlier_blocks_ = {}; }

  // The live extra samples.
  const BlockMap& extras() const { return extras_; }
  // The last few thousand recorded blocks that were freed, newest first.
  std::vector<Block> freed() const;
  // The block that the event with this index has just freed, as it was when live, or null.
  const Block* freed_by(uint64_t index) const { return last_freed_at_ == index ? &last_freed_ : nullptr; }
  // The share of the calls that were extra samples at that time.
  double extra_rate_at(uint64_t time) const;
  // At most this many blocks of a size class are older than the recording.
  uint64_t earlier_blocks(uint64_t size_class) const;

  void serialize(auto& archive) { archive(extras_, spacings_, freed_, releases_, earlier_blocks_); }

 private:
  static constexpr size_t kMostFreed = 8192;

  struct Spacing {
    uint64_t since = 0;
    uint64_t log2 = 0;
  };

  BlockMap extras_;
  std::vector<Spacing> spacings_;          // ascending in both
  CopyOnWrite<std::vector<Block>> freed_;  // a ring
  uint64_t releases_ = 0;
  Block last_freed_;
  uint64_t last_freed_at_ = UINT64_MAX;
  CopyOnWrite<absl::flat_hash_map<uint64_t, uint64_t>> earlier_blocks_;
};

}  // namespace mprofiler::analyzer
