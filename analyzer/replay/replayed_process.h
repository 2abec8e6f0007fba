// One process image at one point of a replay. It passes each event to the parts that follow the process: its live
// blocks, the estimate of its resident pages, the model of its allocator, and the samples that correct those two.
// Copies are cheap, and belong to the same thread as the original. The trace must outlive it.
#pragma once

#include "analyzer/allocators/interface/allocator.h"
#include "analyzer/replay/call_run.h"
#include "analyzer/replay/object_heap.h"
#include "analyzer/replay/sample_correction.h"
#include "analyzer/replay/stack_clues.h"

namespace mprofiler::analyzer {

class ReplayedProcess {
 public:
  ReplayedProcess(const Trace& trace, ProcessId id);
  // The state that `child` starts with.
  ReplayedProcess fork(ProcessId child) const;

  // `index` is the event's place in the trace. What the event ended is appended to `released`, as it was when live:
  // the block, pool block or parts of mappings that it names, or those that a new one replaced.
  void apply(const Event& event, uint64_t index, SampleStore& store, std::vector<Block>& released);

  // Applies the first of `events` for as long as they are plain calls of this process, one for each of `effects` at
  // most, and returns how many. The process must have a layout. If the next call turned out to be no plain one, it is
  // applied too, and `released` is what it ended, which is never nothing.
  size_t apply_calls(std::span<const Event> events, uint64_t index, std::span<CallEffect> effects,
                     std::vector<Block>& released);

  // Takes time by the region. While the result lives, the replay copies the pages of blocks that it changes.
  HeapLayout layout() const;

  const Trace& trace() const { return *trace_; }
  ProcessId id() const { return id_; }
  const Allocator& allocator() const { return *allocator_; }
  const LiveBlocks& live() const { return live_; }
  const StackClues& clues() const { return clues_; }
  const ObjectHeap& objects() const { return objects_; }
  bool inherited(const Block& block) const { return forked_ && trace_->process_of(block.thread) != id_; }
  uint64_t program_break() const { return program_break_; }
  // How many of its events came from the target.
  uint64_t own_events() const { return own_events_; }

  // Null unless the allocator's structures were read, and the process has made no call since. Then layout() is whole.
  const Reading* reading() const { return read_at_ == own_events_ ? reading_.get() : nullptr; }

  // False if Trace::why_no_replay gives a reason. The next two then say nothing.
  bool has_layout() const { return has_layout_; }
  const ResidencyEstimate& pages() const { return pages_; }
  // Of malloc's heap and of Python's.
  uint64_t live_bytes() const { return live_.totals().bytes + objects_.live().totals().bytes; }
  uint64_t waste() const { return pages_.waste() + objects_.waste(); }
  // Whether the high-water mark rules out that the block just allocated was written in full.
  bool outgrows_peak(Range block) const { return !block.within(beyond_peak_).empty(); }
  // Whether the process has made no call since its last residency sample.
  bool at_sample() const { return sampled_at_ == own_events_; }
  // Whether that sample also gives an exact ledger.
  bool is_measured() const { return at_sample() && !samples_.has_drifted(); }

  // For checkpoints: all state that the constructor does not set. After loading, call reload_samples.
  void serialize(auto& archive) {
    archive(program_break_, own_events_, sampled_at_, read_at_, read_with_, live_, clues_, pages_, samples_, growth_,
            reallocating_, last_realloc_, assumed_, objects_);
    model_->serialize(archive);
  }
  void reload_samples(SampleStore& store);
  // After Trace::read_on, which may have brought its next sample.
  void follow_trace(SampleStore& store) {
    if (has_layout_ && samples_.next() == nullptr) samples_.start(store, pages_, live_.heap());
  }

 private:
  // A copy gets a model of its own.
  struct OwnedModel : std::unique_ptr<HeapModel> {
    explicit OwnedModel(std::unique_ptr<HeapModel> model) : unique_ptr(std::move(model)) {}
    OwnedModel(const OwnedModel& other) : unique_ptr(other->clone()) {}
  };

  ModelledHeap modelled() { return {live_.heap(), pages_}; }
  void count_event(uint64_t index);
  void allocate(const Event& event, uint64_t index, std::vector<Block>& released);
  void allocate_anywhere(const Event& event, std::vector<Block>& released);
  void release_in_arena(Block& block, const Event& event, uint64_t index);
  uint64_t& reallocated_by(ThreadId thread);
  void release(const Event& event, uint64_t index, std::vector<Block>& released);
  void apply_rare(const Event& event, uint64_t index, SampleStore& store, std::vector<Block>& released);
  void finish_realloc(const Event& event);
  void place(const Block& block);
  void assume_written(Range pages);
  void give_back(Range pages);
  void lower_break(const Event& event);
  void adopt_sample(uint32_t index, SampleStore& store);
  void adopt_reading(uint32_t sample, SampleStore& store);

  const Trace* trace_;
  ProcessId id_;
  const Allocator* allocator_;
  bool has_layout_;
  bool forked_;
  uint64_t program_break_;
  uint64_t own_events_ = 0;
  std::optional<uint64_t> sampled_at_;  // own_events at the last sample
  std::optional<uint64_t> read_at_;     // and at the last reading
  std::optional<uint32_t> read_with_;   // the index of that reading's sample
  std::shared_ptr<const Reading> reading_;
  LiveBlocks live_;
  StackClues clues_;  // only without a layout
  ObjectHeap objects_;
  bool follows_objects_;
  ResidencyEstimate pages_;
  OwnedModel model_;
  SampleCorrection samples_;
  RangeSet assumed_;   // as in HeapLayout
  Range beyond_peak_;  // of the block allocated last
  GrowthLog growth_;
  // The block that a realloc under way has released, or 0: of the thread that last called it, and of the others.
  struct {
    ThreadId thread{};
    uint64_t address = 0;
  } last_realloc_;
  absl::flat_hash_map<ThreadId, uint64_t> reallocating_;
};

}  // namespace mprofiler::analyzer
