#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include "analyzer/commands/export/csv_tables.h"
#include "analyzer/commands/export/live_tally.h"
#include "analyzer/commands/export/tracks.h"
#include "analyzer/render/event_text.h"

namespace mprofiler::analyzer {
namespace {

// A block's row goes out when its life ends, so that nothing but the live heap is held.
class AllocationRows : public Observer {
 public:
  explicit AllocationRows(const Export& job)
      : trace_(&job.analysis.trace()),
        scope_(job.request.scope),
        out_(&job.out),
        allocated_(trace_->processes().size()) {}

  void on_event(const Step& step) override {
    const Event& event = step.event;
    const auto [allocating, releasing] = event_kinds_of(scope_.source);
    if (scope_.pid && trace_->process(step.process.id()).pid != *scope_.pid) return;
    if (shows_inspected_heap(step, scope_)) write_inspected(step.process);
    if ((event.kind != allocating && event.kind != releasing) || step.index < scope_.from.position) return;
    for (const Block& block : step.released) write_row(step.process, block, std::to_string(event.time));
    if (event.kind != allocating) return;
    allocated_[index_of(step.process.id())] = true;
    if (scope_.from.position != 0 && event.time == scope_.from.time)
      allocated_at_from_.emplace(event.thread, event.address);
  }

  void on_process_end(const ReplayedProcess& replayed, uint64_t /*position*/, uint64_t /*time*/) override {
    write_unfreed(replayed);
  }

  void write_unfreed(const ReplayedProcess& replayed) {
    if (!allocated_[index_of(replayed.id())]) return;
    const auto write_all = [&](const BlockMap& blocks) {
      blocks.for_each_live(kAllAddresses, [&](const Block& block) { write_row(replayed, block, ""); });
    };
    for_each_block_map(replayed, scope_.source, write_all);
  }

 private:
  // Times are coarse, so the blocks of the span's very first time are listed. The parts of a mapping have addresses of
  // their own.
  bool in_span(const Block& block) const {
    if (scope_.from.position == 0 || block.time > scope_.from.time) return true;
    return block.time == scope_.from.time && (scope_.source == Scope::Source::mappings ||
                                              allocated_at_from_.contains(std::pair(block.thread, block.address)));
  }

  // An inspection does not know who allocated a block, or when.
  void write_inspected(const ReplayedProcess& replayed) {
    const std::string start = fmt::format("{},{}", csv_trace_id(*trace_), trace_->process(replayed.id()).pid);
    blocks_of(replayed.layout(), scope_.source).for_each_live(kAllAddresses, [&](const Block& block) {
      out_->write(fmt::format("{},,{},,{},{},{},1.0,,\n", start, index_of(block.stack), block.address, block.usable,
                              block.usable));
    });
  }

  void write_row(const ReplayedProcess& replayed, const Block& block, std::string_view freed) {
    if (replayed.inherited(block) || !in_span(block)) return;
    const double weight = scope_.is_of_allocator() ? trace_->weight_of(block.size()) : 1;
    out_->write(fmt::format("{},{},{},{},{},{},{},{},{},{},{}\n", csv_trace_id(*trace_),
                            trace_->process(replayed.id()).pid, trace_->thread(block.thread).tid, index_of(block.stack),
                            name_of(block.call), block.address, block.size(), block.usable,
                            weight == 1 ? "1.0" : number_text(weight), block.time, freed));
  }

  const Trace* trace_;
  Scope scope_;
  Sink* out_;
  std::vector<bool> allocated_;  // by process: whether it has any row
  absl::flat_hash_set<std::pair<ThreadId, uint64_t>> allocated_at_from_;
};

}  // namespace

void write_allocations_table(const Export& job) {
  const Trace& trace = job.analysis.trace();
  trace.require_blocks();
  job.out.write("trace,pid,tid,stack_id,call,address,size,usable,weight,allocated_ns,freed_ns\n");
  AllocationRows rows(job);
  Replay replay(trace);
  replay.add(rows);
  replay.run_to(job.request.scope.to.position);
  for (uint32_t id = 0; id < trace.processes().size(); ++id) {
    if (const ReplayedProcess* replayed = replay.process(ProcessId{id})) rows.write_unfreed(*replayed);
  }
}

}  // namespace mprofiler::analyzer
