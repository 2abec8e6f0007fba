#include "analyzer/commands/export/live_tally.h"

#include <utility>

namespace mprofiler::analyzer {
namespace {

void add_holding(LiveTally::Holding& to, const LiveTally::Holding& change, int sign) {
  to.bytes += sign * change.bytes;
  to.blocks += sign * change.blocks;
  to.overhead += sign * change.overhead;
}

}  // namespace

bool shows_inspected_heap(const Step& step, const Scope& scope) {
  return step.event.kind == EventKind::residency && step.process.trace().quality().inspected && scope.is_of_allocator();
}

LiveTally::LiveTally(const Trace& trace, const Scope& scope)
    : trace_(&trace), scope_(scope), processes_(trace.processes().size()), peak_position_(scope.from.position) {}

void LiveTally::on_event(const Step& step) {
  // At its own end event a process still has its blocks: that is the moment `exit`.
  if (just_ended_) drop(*std::exchange(just_ended_, std::nullopt));
  const ProcessId process = step.process.id();
  const EventKind kind = step.event.kind;
  time_ = step.event.time;
  // The processes of an inspection are read one after another, but they live side by side.
  if (kind == EventKind::process_end && !trace_->quality().inspected) just_ended_ = process;

  const auto [allocating, releasing] = event_kinds_of(scope_.source);
  const bool is_in_scope = !scope_.pid || trace_->process(process).pid == *scope_.pid;
  if (is_in_scope && shows_inspected_heap(step, scope_)) {
    blocks_of(step.process.layout(), scope_.source).for_each_live(kAllAddresses, [&](const Block& block) {
      count(process, block, 1);
    });
  }
  if (is_in_scope && (kind == allocating || kind == releasing)) {
    for (const Block& block : step.released) {
      if (!step.process.inherited(block)) count(process, block, -1);
    }
    if (kind == allocating) count(process, block_from(step.event), 1);
  }
  const uint64_t position = step.index + 1;
  if (total_.bytes > peak_bytes_ && position >= scope_.from.position && position <= scope_.to.position) {
    peak_bytes_ = total_.bytes;
    peak_position_ = position;
  }
}

void LiveTally::count(ProcessId process, const Block& block, int sign) {
  // A mapping can be released in parts, so it is counted in pages.
  Holding change{block.size(), scope_.source == Scope::Source::mappings ? page_ceil(block.size()) / page_size() : 1};
  if (scope_.is_of_allocator()) {
    const double weight = trace_->weight_of(block.size());
    change = {trace_->estimated_bytes(block.size()), to_count(weight),
              to_count(weight * static_cast<double>(block.extent().size() - block.size()))};
  }
  Holding& holding = processes_[index_of(process)][block.stack];
  if (sign < 0) change.blocks = std::min(change.blocks, holding.blocks);
  add_holding(holding, change, sign);
  add_holding(total_, change, sign);
  turnover_ += change.bytes;
}

void LiveTally::drop(ProcessId process) {
  for (const auto& entry : std::exchange(processes_[index_of(process)], {})) add_holding(total_, entry.second, -1);
}

std::map<StackId, LiveTally::Holding> LiveTally::by_stack() const {
  std::map<StackId, Holding> merged;
  for (const auto& stacks : processes_) {
    for (const auto& [stack, holding] : stacks) {
      if (holding.blocks != 0 || holding.bytes != 0) add_holding(merged[stack], holding, 1);
    }
  }
  return merged;
}

}  // namespace mprofiler::analyzer
