#include "analyzer/commands/memprofiler/brk_run.h"

namespace mprofiler::analyzer {
namespace {

class BrkRecorder : public Observer {
 public:
  BrkRecorder(BrkRun& run, uint64_t peak_window) : run_(&run), peaks_(peak_window) {}

  void on_event(const Step& step) override {
    const Event& event = step.event;
    if (!started_) start(step.process);
    // The trace's clock is coarse, and MemProfiler's files name events by their time. So equal times move apart.
    next_time_ = std::max(next_time_, event.time);
    if (event.kind == EventKind::mark) ++next_time_;
    if (event.kind == EventKind::brk) {
      add({.start = run_->brk_base + heap_.program_break(),
           .end = std::max(event.address, run_->brk_base),
           .stack = event.stack,
           .operation = JournalEntry::Operation::brk});
    }
    if (event.kind != EventKind::allocate && event.kind != EventKind::release) return;
    for (const Block& block : step.released)
      release(block, event.kind == EventKind::release ? event.stack : StackId::none);
    if (event.kind == EventKind::allocate) allocate(block_from(event));
  }

  void on_finish() override { run_->peaks = peaks_.peaks(); }

 private:
  struct Origin {
    uint64_t index = 0, time = 0;  // of a block's entry
  };

  bool in_brk_heap(const Block& block) const {
    // The brk event of another thread can come after a block in the space that it added.
    constexpr uint64_t kAheadOfBreak = 64 * kMiB;
    const uint64_t limit = heap_.total() + (block.placement == Placement::main_arena ? kAheadOfBreak : 0);
    return block.address >= run_->brk_base && block.address - run_->brk_base < limit;
  }

  void start(const ReplayedProcess& process) {
    started_ = true;
    const uint64_t base = run_->brk_base;
    heap_.move_break(minus_or_zero(process.program_break(), base));
    process.live().heap().for_each_live(kAllAddresses, [&](const Block& block) {
      if (in_brk_heap(block)) heap_.allocate({block.address - base, block.address - base + block.size()});
    });
    run_->initial_heap = heap_;
  }

  void allocate(const Block& block) {
    const bool inside = in_brk_heap(block);
    ++run_->allocations;
    run_->allocations_in_brk_heap += inside ? 1 : 0;
    origins_[block.address] = {run_->journal.size(), next_time_};
    add({.start = block.address, .end = block.address + block.size(), .stack = block.stack, .in_brk_heap = inside});
  }

  void release(const Block& block, StackId stack) {
    uint64_t allocated_at = block.time;
    if (const auto origin = origins_.extract(block.address)) {
      run_->journal.set_other_time(origin.mapped().index, next_time_);
      allocated_at = origin.mapped().time;
    }
    add({.start = block.address,
         .end = block.address + block.size(),
         .other_time = allocated_at,
         .stack = stack,
         .operation = JournalEntry::Operation::free,
         .in_brk_heap = in_brk_heap(block)});
  }

  void add(JournalEntry entry) {
    entry.time = next_time_++;
    entry.apply_to(heap_, run_->brk_base);
    entry.ratios = heap_.ratios();
    run_->journal.append(entry);
    if (entry.stack != StackId::none) ++run_->entries_by_stack[entry.stack];
    peaks_.add(entry.ratios.impact(), heap_.block_count() + heap_.gap_count(), heap_.total());
  }

  BrkRun* run_;
  BrkHeap heap_;
  PeakFinder peaks_;
  absl::flat_hash_map<uint64_t, Origin> origins_;  // by address
  uint64_t next_time_ = 1;
  bool started_ = false;
};

}  // namespace

BrkRun replay_brk_heap(Analysis& analysis, ProcessId process, uint64_t peak_window, const std::string& folder) {
  BrkRun run{Journal(folder), analysis.trace().process(process).heap_start};
  BrkRecorder recorder(run, peak_window);
  const auto replay = analysis.seek({process});
  replay->add(recorder);
  replay->run();
  return run;
}

}  // namespace mprofiler::analyzer
