// What each stack holds at the current event, over all processes of a scope. A block that was inherited through fork
// counts for the process that allocated it, until that one ends. Figures are estimates in a sampled trace.
#pragma once

#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

class LiveTally : public Observer {
 public:
  struct Holding {
    uint64_t bytes = 0, blocks = 0;
    uint64_t overhead = 0;  // headers and rounding
  };

  // The scope's span does not limit which blocks count, only where the peak is looked for.
  LiveTally(const Trace& trace, const Scope& scope);

  void on_event(const Step& step) override;

  const Holding& total() const { return total_; }
  // Only stacks that hold a block.
  std::map<StackId, Holding> by_stack() const;
  // The time of the last event.
  uint64_t time() const { return time_; }
  // All bytes allocated and released so far.
  uint64_t turnover() const { return turnover_; }
  // The first position with the most live bytes so far.
  uint64_t peak_position() const { return peak_position_; }

 private:
  void count(ProcessId process, const Block& block, int sign);
  void drop(ProcessId process);

  const Trace* trace_;
  Scope scope_;
  std::vector<absl::flat_hash_map<StackId, Holding>> processes_;
  std::optional<ProcessId> just_ended_;
  Holding total_;
  uint64_t time_ = 0, turnover_ = 0;
  uint64_t peak_bytes_ = 0, peak_position_;
};

// Whether this is the event of an inspection at which a process gets all its blocks at once.
bool shows_inspected_heap(const Step& step, const Scope& scope);

}  // namespace mprofiler::analyzer
