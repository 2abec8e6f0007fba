// Counts calls, bytes, peak, unfreed and temporary allocations for every stack in one pass.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

class UsageObserver : public Observer {
 public:
  explicit UsageObserver(const Trace& trace, const Scope& scope = {});

  void on_event(const Step& step) override;
  bool takes_runs() const override { return scope_.from.position == 0 && scope_.to.position >= trace_->event_count(); }
  void on_run(const CallRun& run) override;
  void on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t time) override;

  // After the replay, for one of:
  //   calls, bytes  allocations, and their requested sizes
  //   peak          live bytes at the first moment when their sum over the scope was largest
  //   unfreed       live bytes at the end of the allocating process
  //   temporary     allocations that their thread freed before it allocated again (unknown in a sampled trace)
  Profile profile(Metric metric) const;

 private:
  struct Counts {
    double calls = 0;
    uint64_t temporary = 0, bytes = 0, live = 0, unfreed = 0;
    // `live` as of the peak, saved at the first change after it. So a new peak costs nothing.
    uint64_t at_peak = 0, changed_at = 0;
    StackId stack = StackId::none;
  };

  // Over all stacks. The clock ticks at each change.
  struct Level {
    uint64_t live = 0, peak = 0, clock = 0, peak_at = 0;

    void change(Counts& counts, uint64_t bytes);
    void allocate(Counts& counts, uint64_t bytes, double calls);
    // Returns the bytes that it took off.
    uint64_t release(Counts& counts, uint64_t bytes);
  };

  Counts& counts_of(StackId stack);
  bool counted(const ReplayedProcess& replayed, const Block& block) const;
  void count_release(const Step& step, const Block& block);
  void count_allocation(const Step& step);
  void count_if_temporary(const Event& release, const Block& block, Counts& counts);

  const Trace* trace_;
  Scope scope_;
  EventKind allocating_, releasing_;
  bool sampled_;
  std::vector<bool> in_scope_;   // by process
  std::vector<uint32_t> slots_;  // by stack: the index in counts_, plus one
  std::vector<Counts> counts_;
  std::vector<uint64_t> last_allocated_;  // by thread
  // By forked process, whose heap is mostly inherited and so not worth a walk at its end.
  std::vector<std::unique_ptr<absl::flat_hash_map<StackId, uint64_t>>> own_live_;
  // Times are coarse, so the blocks allocated at the very time of `from` are listed.
  absl::flat_hash_set<std::pair<ThreadId, uint64_t>> allocated_at_from_;
  Level level_;
};

// The live heap blocks of one heap, with inherited ones.
Profile live_profile(const HeapLayout& heap, const Trace& trace, Scope::Source source = Scope::Source::heap);

}  // namespace mprofiler::analyzer
