// Puts one process's events into the log, in the order in which its threads reported them, and samples them if asked.
//
// A realloc's release must take its place before the call, but is a release only if the call succeeds. Later events
// wait behind it until that is known.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>

#include "logformat/allocators/allocation_sampler.h"
#include "tracer/sources/process_image.h"

namespace mprofiler::tracer {

class EventQueue {
 public:
  explicit EventQueue(ProcessImage& image);

  // An allocation must be the one that `takes` has just kept.
  void add(logformat::Event event);
  // The release of a realloc, or the unmap of an mremap.
  void add_undecided(logformat::Event event);
  // For the thread's undecided event, if it has one.
  void decide(logformat::ThreadId thread, bool has_succeeded);
  // Takes all that is undecided as having succeeded.
  void flush();

  // Whether sampling keeps an allocation, or kept the one at `address`.
  bool takes(uint64_t size) { return sample_bytes_ == 0 || !sampler_.skips(size); }
  bool may_know(uint64_t address) const { return sample_bytes_ == 0 || sampled_blocks_.contains(address); }

  // What a child that is forked now starts from.
  uint64_t fork_position() const { return sample_bytes_ == 0 ? written_ : 0; }

 private:
  struct Entry {
    logformat::Event event;
    bool is_undecided;
  };

  void note_sampled(logformat::Event& event);
  void write_decided();

  ProcessImage& image_;
  std::deque<Entry> waiting_;
  absl::flat_hash_set<logformat::ThreadId> assumed_successes_;
  uint64_t written_ = 0;

  uint64_t sample_bytes_;
  allocators::AllocationSampler sampler_;
  uint64_t extras_taken_;
  absl::flat_hash_map<uint64_t, bool> sampled_blocks_;  // true for an extra sample
};

}  // namespace mprofiler::tracer
