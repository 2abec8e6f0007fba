#include "analyzer/analysis/profile.h"

#include <fmt/core.h>

#include "analyzer/analysis/explanation.h"
#include "analyzer/analysis/leaks.h"
#include "analyzer/analysis/usage.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

struct MetricName {
  const char* name;
  const char* unit;
};

constexpr MetricName kMetricNames[] = {{"calls", "calls"},   {"bytes", "bytes"},     {"peak", "bytes"},
                                       {"unfreed", "bytes"}, {"temporary", "calls"}, {"waste", "bytes"},
                                       {"live", "bytes"},    {"resident", "bytes"},  {"leaked", "bytes"},
                                       {"cpu", "samples"},   {"off-cpu", "ns"},      {"faults", "faults"}};

Profile profile_of_samples(const Trace& trace, const ProfileRequest& request) {
  using logformat::StackSample;
  const auto [type, option] = request.metric == Metric::cpu       ? std::pair(StackSample::Type::cpu, "--cpu")
                              : request.metric == Metric::off_cpu ? std::pair(StackSample::Type::off_cpu, "--waits")
                                                                  : std::pair(StackSample::Type::fault, "--faults");
  const Scope& scope = request.scope;
  absl::flat_hash_map<StackId, uint64_t> weights;
  bool any = false;
  trace.log().for_each<StackSample>([&, type = type](const StackSample& sample) {
    if (!trace.stacks().contains(sample.stack)) throw logformat::FormatError("a sample names an unknown stack");
    if (sample.type != type) return;
    any = true;
    if (sample.time < scope.from.time || sample.time > scope.to.time || (scope.pid && sample.pid != *scope.pid)) return;
    weights[sample.stack] += sample.weight;
  });
  if (!any) {
    throw Unsupported(fmt::format("the trace has no {} samples; record with {}", name_of(request.metric), option));
  }
  std::vector<StackWeight> stacks;
  stacks.reserve(weights.size());
  for (const auto& [stack, weight] : weights) stacks.push_back({stack, weight});
  return Profile::of(request.metric, std::move(stacks));
}

// Unlike the other profiles, it adds up to what the kernel says, so what has no owner is in it too.
Profile resident_profile(Analysis& analysis, const ProfileRequest& request) {
  const std::optional<uint32_t> pid = request.scope.pid;
  const Moment moment = request.has_moment ? analysis.resolve(request.at, pid) : fullest_moment(analysis, pid);
  Explanation explanation = explain_memory(analysis, moment, pid ? Whose::process : Whose::service);
  explanation.resident.stacks.push_back({StackId::none, explanation.unexplained});
  return Profile::of(Metric::resident, std::move(explanation.resident.stacks), explanation.resident.estimated);
}

Profile profile_of_moment(Analysis& analysis, const ProfileRequest& request) {
  const bool is_of_objects = request.scope.source == Scope::Source::objects;
  if (is_of_objects && request.metric == Metric::resident) {
    throw Error("the metric resident covers all memory, with Python's objects; leave out --python-objects");
  }
  if (!request.scope.is_of_allocator()) {
    throw Error(fmt::format("the metric {} applies only to heap blocks; use peak or unfreed", name_of(request.metric)));
  }
  if (request.metric == Metric::resident) return resident_profile(analysis, request);
  if (request.metric == Metric::leaked) return leaked_profile(analysis, request);
  const Trace& trace = analysis.trace();
  Moment moment = analysis.resolve(request.at, request.scope.pid);
  if (is_of_objects && request.at.kind == MomentSpec::Kind::peak) {
    const ProcessOverview& process = analysis.overview().processes[index_of(moment.process)];
    if (process.most_object_bytes != 0) moment = process.object_peak;
  }
  if (request.metric == Metric::waste || trace.quality().inspected) moment = analysis.nearest_layout(moment);
  const HeapLayout heap = analysis.heap_at(moment);
  if (request.metric == Metric::live) return live_profile(heap, trace, request.scope.source);
  Profile waste = (is_of_objects ? blame_objects : assign_blame)(heap, analysis, moment.time).waste;
  waste.estimated = heap.stacks_are_estimated;
  return waste;
}

}  // namespace

std::pair<EventKind, EventKind> event_kinds_of(Scope::Source source) {
  constexpr std::pair<EventKind, EventKind> kKinds[] = {{EventKind::allocate, EventKind::release},
                                                        {EventKind::map, EventKind::unmap},
                                                        {EventKind::pool_allocate, EventKind::pool_release},
                                                        {EventKind::object_allocate, EventKind::object_release}};
  return kKinds[static_cast<size_t>(source)];
}

void for_each_block_map(const ReplayedProcess& process, Scope::Source source,
                        FunctionRef<void(const BlockMap&)> visit) {
  if (source == Scope::Source::heap) return visit(process.live().heap());
  if (source == Scope::Source::mappings) return visit(process.live().mappings());
  if (source == Scope::Source::objects) return visit(process.objects().live().heap());
  for (const auto& pool : process.live().pools()) visit(pool.second);
}

Metric parse_metric(std::string_view name) {
  std::string names;
  for (size_t index = 0; index < std::size(kMetricNames); ++index) {
    if (name == kMetricNames[index].name) return static_cast<Metric>(index);
    names += (index == 0 ? "" : ", ") + std::string(kMetricNames[index].name);
  }
  throw Error(fmt::format("'{}' is not a metric; use one of {}", printable(name), names));
}

const char* name_of(Metric metric) { return kMetricNames[static_cast<size_t>(metric)].name; }
const char* unit_of(Metric metric) { return kMetricNames[static_cast<size_t>(metric)].unit; }

Profile Profile::of(Metric metric, std::vector<StackWeight> weights, bool estimated) {
  Profile profile{.metric = metric, .estimated = estimated};
  std::ranges::sort(weights, {}, &StackWeight::stack);
  for (const StackWeight& entry : weights) {
    if (entry.weight == 0) continue;
    if (profile.stacks.empty() || profile.stacks.back().stack != entry.stack) profile.stacks.push_back({entry.stack});
    profile.stacks.back().weight += entry.weight;
    profile.total += entry.weight;
  }
  return profile;
}

Profile build_profile(Analysis& analysis, const ProfileRequest& request) {
  if (is_stack_sample(request.metric)) return profile_of_samples(analysis.trace(), request);
  if (is_of_moment(request.metric) && analysis.trace().has_blocks()) return profile_of_moment(analysis, request);
  analysis.trace().require_allocations();
  UsageObserver usage(analysis.trace(), request.scope);
  analysis.replay({&usage});
  return usage.profile(request.metric);
}

std::vector<SiteWeight> rank_sites(const Profile& profile, const Analysis& analysis) {
  struct Tally {
    SiteWeight site;
    uint64_t heaviest = 0;
  };
  const Stacks& stacks = analysis.stacks();
  absl::flat_hash_map<SiteId, Tally> tallies;
  for (const StackWeight& entry : profile.stacks) {
    const bool by_leaf = is_stack_sample(profile.metric) && entry.stack != StackId::none &&
                         !analysis.sites().location(analysis.sites().of(entry.stack)).is_python;
    const SiteId site = by_leaf ? analysis.sites().at(stacks.locations_of(stacks.frame_of(entry.stack)).front())
                                : analysis.sites().of(entry.stack);
    Tally& tally = tallies[site];
    tally.site.site = site;
    tally.site.weight += entry.weight;
    ++tally.site.stack_count;
    if (entry.weight > tally.heaviest)
      std::tie(tally.site.stack, tally.heaviest) = std::pair(entry.stack, entry.weight);
  }
  std::vector<SiteWeight> ranked;
  ranked.reserve(tallies.size());
  for (const auto& entry : tallies) ranked.push_back(entry.second.site);
  std::ranges::sort(ranked, {}, [](const SiteWeight& site) { return std::pair(~site.weight, site.site); });
  return ranked;
}

}  // namespace mprofiler::analyzer
