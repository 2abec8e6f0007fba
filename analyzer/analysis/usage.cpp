#include "analyzer/analysis/usage.h"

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

inline void UsageObserver::change_live(Counts& counts, uint64_t change) {
  if (counts.changed_at <= peak_at_) counts.at_peak = counts.live;
  counts.changed_at = ++clock_;
  counts.live += change;
  live_ += change;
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
  const uint64_t bytes = std::min(sampled_ ? trace_->estimated_bytes(block.size()) : block.size(), counts.live);
  change_live(counts, -bytes);
  if (const auto& own = own_live_[index_of(step.process.id())]) (*own)[block.stack] -= bytes;
  uint64_t& last = last_allocated_[index_of(step.event.thread)];
  if (last == block.address && step.event.kind == releasing_ && block.thread == step.event.thread) {
    ++counts.temporary;
    last = 0;
  }
}

[[gnu::always_inline]] inline void UsageObserver::count_allocation(const Step& step) {
  const Event& event = step.event;
  const uint64_t bytes = sampled_ ? trace_->estimated_bytes(event.size) : event.size;
  Counts& counts = counts_of(event.stack);
  counts.calls += sampled_ ? trace_->weight_of(event.size) : 1;
  counts.bytes += bytes;
  change_live(counts, bytes);
  if (const auto& own = own_live_[index_of(step.process.id())]) (*own)[event.stack] += bytes;
  last_allocated_[index_of(event.thread)] = event.address;
  if (scope_.from.position != 0 && event.time == scope_.from.time)
    allocated_at_from_.emplace(event.thread, event.address);
  if (live_ > peak_) {
    peak_ = live_;
    peak_at_ = clock_;
  }
}

void UsageObserver::on_event(const Step& step) {
  const EventKind kind = step.event.kind;
  if (kind != allocating_ && kind != releasing_) return;
  if (step.index < scope_.from.position || step.index >= scope_.to.position) return;
  if (scope_.pid && !in_scope_[index_of(step.process.id())]) return;
  for (const Block& block : step.released) count_release(step, block);
  if (kind == allocating_) count_allocation(step);
}

void UsageObserver::on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t /*time*/) {
  // After `to`, what is live stays so, and profile() counts it as unfreed.
  if (position > scope_.to.position || !in_scope_[index_of(replayed.id())]) return;
  const auto leave = [&](StackId stack, uint64_t bytes) {
    Counts& counts = counts_of(stack);
    bytes = std::min(bytes, counts.live);
    counts.unfreed += bytes;
    change_live(counts, -bytes);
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
    if (metric == Metric::peak) weight = counts.changed_at <= peak_at_ ? counts.live : counts.at_peak;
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
  absl::flat_hash_map<StackId, uint64_t> bytes;
  blocks_of(heap, source).for_each_live(kAllAddresses, [&](const Block& block) {
    bytes[block.stack] += heap.is_whole ? block.size() : trace.estimated_bytes(block.size());
  });
  std::vector<StackWeight> weights;
  weights.reserve(bytes.size());
  for (const auto& [stack, weight] : bytes) weights.push_back({stack, weight});
  return Profile::of(Metric::live, std::move(weights), trace.quality().sampled);
}

}  // namespace mprofiler::analyzer
