#include "analyzer/analysis/usage.h"

#include "analyzer/layout/solid_run.h"

namespace mprofiler::analyzer {

UsageObserver::UsageObserver(const Trace& trace, const Scope& scope)
    : trace_(&trace),
      scope_(scope),
      sampled_(trace.quality().sampled && scope.is_of_allocator()),
      slots_(trace.stacks().count()),
      last_allocated_(trace.threads().size()) {
  std::tie(allocating_, releasing_) = event_kinds_of(scope.source);
  for (const logformat::Process& process : trace.processes()) {
    in_scope_.push_back(!scope.pid || process.pid == *scope.pid);
    const bool forked = process.origin == logformat::Process::Origin::fork;
    own_live_.push_back(forked ? std::make_unique<absl::flat_hash_map<StackId, uint64_t>>() : nullptr);
  }
}

[[gnu::always_inline]] inline UsageObserver::Counts& UsageObserver::counts_of(StackId stack) {
  uint32_t& slot = slots_[index_of(stack)];
  if (slot == 0) {
    counts_.push_back({.stack = stack});
    slot = counts_.size();
  }
  return counts_[slot - 1];
}

inline void UsageObserver::Level::change(Counts& counts, uint64_t bytes) {
  counts.at_peak = counts.changed_at <= peak_at ? counts.live : counts.at_peak;
  counts.changed_at = ++clock;
  counts.live += bytes;
  live += bytes;
}

inline void UsageObserver::Level::allocate(Counts& counts, uint64_t bytes, double calls) {
  counts.calls += calls;
  counts.bytes += bytes;
  change(counts, bytes);
  if (live > peak) {
    peak = live;
    peak_at = clock;
  }
}

inline uint64_t UsageObserver::Level::release(Counts& counts, uint64_t bytes) {
  bytes = std::min(bytes, counts.live);
  change(counts, -bytes);
  return bytes;
}

inline void UsageObserver::count_if_temporary(const Event& release, const Block& block, Counts& counts) {
  uint64_t& last = last_allocated_[index_of(release.thread)];
  if (last != block.address || block.thread != release.thread) return;
  ++counts.temporary;
  last = 0;
}

inline bool UsageObserver::counted(const ReplayedProcess& replayed, const Block& block) const {
  if (replayed.inherited(block)) return false;
  if (scope_.from.position == 0 || block.time > scope_.from.time) return true;
  // The parts of a mapping have addresses of their own, so only their time can tell.
  return block.time == scope_.from.time && (scope_.source == Scope::Source::mappings ||
                                            allocated_at_from_.contains(std::pair(block.thread, block.address)));
}

[[gnu::always_inline]] inline void UsageObserver::count_release(const Step& step, const Block& block) {
  if (!counted(step.process, block)) return;
  Counts& counts = counts_of(block.stack);
  const uint64_t bytes = level_.release(counts, sampled_ ? trace_->estimated_bytes(block.size()) : block.size());
  if (const auto& own = own_live_[index_of(step.process.id())]) (*own)[block.stack] -= bytes;
  if (step.event.kind == releasing_) count_if_temporary(step.event, block, counts);
}

[[gnu::always_inline]] inline void UsageObserver::count_allocation(const Step& step) {
  const Event& event = step.event;
  const uint64_t bytes = sampled_ ? trace_->estimated_bytes(event.size) : event.size;
  level_.allocate(counts_of(event.stack), bytes, sampled_ ? trace_->weight_of(event.size) : 1);
  if (const auto& own = own_live_[index_of(step.process.id())]) (*own)[event.stack] += bytes;
  last_allocated_[index_of(event.thread)] = event.address;
  if (scope_.from.position != 0 && event.time == scope_.from.time)
    allocated_at_from_.emplace(event.thread, event.address);
}

void UsageObserver::on_event(const Step& step) {
  const EventKind kind = step.event.kind;
  if (kind != allocating_ && kind != releasing_) return;
  if (step.index < scope_.from.position || step.index >= scope_.to.position) return;
  if (scope_.pid && !in_scope_[index_of(step.process.id())]) return;
  for (const Block& block : step.released) count_release(step, block);
  if (kind == allocating_) count_allocation(step);
}

void UsageObserver::on_run(const CallRun& run) {
  if (scope_.source != Scope::Source::heap || !in_scope_[index_of(run.process.id())]) return;
  auto* const own = own_live_[index_of(run.process.id())].get();
  Level level = level_;  // which can then stay in registers
  for (size_t at = 0; at < run.events.size(); ++at) {
    const Event& event = run.events[at];
    if (event.kind == EventKind::allocate) {
      level.allocate(counts_of(event.stack), event.size, 1);
      last_allocated_[index_of(event.thread)] = event.address;
      if (own != nullptr) (*own)[event.stack] += event.size;
    } else if (const Block& block = run.effects[at].released; own == nullptr || !run.process.inherited(block)) {
      Counts& counts = counts_of(block.stack);
      const uint64_t bytes = level.release(counts, block.size());
      count_if_temporary(event, block, counts);
      if (own != nullptr) (*own)[block.stack] -= bytes;
    }
  }
  level_ = level;
}

void UsageObserver::on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t /*time*/) {
  // After `to`, what is live stays so, and profile() counts it as unfreed.
  if (position > scope_.to.position || !in_scope_[index_of(replayed.id())]) return;
  const auto leave = [&](StackId stack, uint64_t bytes) {
    Counts& counts = counts_of(stack);
    counts.unfreed += level_.release(counts, bytes);
  };
  if (const auto own = std::move(own_live_[index_of(replayed.id())])) {
    for (const auto& [stack, bytes] : *own) leave(stack, bytes);
    return;
  }
  const auto leave_all = [&](const BlockMap& blocks) {
    blocks.for_each_live(kAllAddresses, [&](const Block& block) {
      if (counted(replayed, block)) leave(block.stack, sampled_ ? trace_->estimated_bytes(block.size()) : block.size());
    });
  };
  for_each_block_map(replayed, scope_.source, leave_all);
}

Profile UsageObserver::profile(Metric metric) const {
  if (metric == Metric::temporary && sampled_) {
    return {.metric = metric,
            .estimated = true,
            .unknown = "allocations were sampled, so temporary ones cannot be recognised"};
  }
  std::vector<StackWeight> weights;
  uint64_t suppressed = 0;
  for (const Counts& counts : counts_) {
    uint64_t weight = 0;
    if (metric == Metric::calls) weight = to_count(counts.calls);
    if (metric == Metric::bytes) weight = counts.bytes;
    if (metric == Metric::peak) weight = counts.changed_at <= level_.peak_at ? counts.live : counts.at_peak;
    if (metric == Metric::unfreed) weight = counts.unfreed + counts.live;
    if (metric == Metric::temporary) weight = counts.temporary;
    if (metric == Metric::unfreed && trace_->is_suppressed(counts.stack)) suppressed += std::exchange(weight, 0);
    if (weight != 0) weights.push_back({counts.stack, weight});
  }
  Profile profile = Profile::of(metric, std::move(weights), sampled_);
  profile.suppressed = suppressed;
  return profile;
}

Profile live_profile(const HeapLayout& heap, const Trace& trace, Scope::Source source) {
  std::vector<uint64_t> bytes(trace.stacks().count());
  const BlockMap& blocks = blocks_of(heap, source);
  const auto add_blocks = [&](Range range) {
    blocks.for_each_live(range, [&](const Block& block) {
      bytes[index_of(block.stack)] += heap.is_whole ? block.size() : trace.estimated_bytes(block.size());
    });
  };
  split_at_solid_runs(blocks, kAllAddresses, add_blocks, [&](const SolidRun& run) {
    if (!heap.is_whole) return false;
    for (const SolidRun::Share& share : run.shares) bytes[index_of(share.as_one.stack)] += share.requested;
    return true;
  });
  std::vector<StackWeight> weights;
  for (uint32_t stack = 0; stack < bytes.size(); ++stack) {
    if (bytes[stack] != 0) weights.push_back({StackId{stack}, bytes[stack]});
  }
  return Profile::of(Metric::live, std::move(weights), trace.quality().sampled);
}

}  // namespace mprofiler::analyzer
