// Weights by stack for one metric: what sites, flame graphs and exports are made of.
#pragma once

#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

enum class Metric { calls, bytes, peak, unfreed, temporary, waste, live, resident, leaked, cpu, off_cpu, faults };

// Throws Error, listing the names.
Metric parse_metric(std::string_view name);
const char* name_of(Metric metric);
// "bytes", "calls", "samples", "ns" or "faults".
const char* unit_of(Metric metric);
// Whether it comes from StackSample records rather than from allocations.
constexpr bool is_stack_sample(Metric metric) { return metric >= Metric::cpu; }
constexpr bool is_of_moment(Metric metric) { return metric >= Metric::waste && metric <= Metric::leaked; }

// Which blocks count.
struct Scope {
  enum class Source { heap, mappings, pools, objects };
  Source source = Source::heap;
  std::optional<uint32_t> pid;
  // Only blocks allocated in between count, and `unfreed` are those of them still live at `to`.
  Moment from;
  Moment to{.position = UINT64_MAX, .time = UINT64_MAX};

  // Whether its blocks come from an allocator, so that --sample thins them out and a reading finds them.
  bool is_of_allocator() const { return source == Source::heap || source == Source::objects; }
};

// The kinds of the events that make and end such blocks.
std::pair<EventKind, EventKind> event_kinds_of(Scope::Source source);
// Calls `visit` with each list of such blocks.
void for_each_block_map(const ReplayedProcess& process, Scope::Source source, FunctionRef<void(const BlockMap&)> visit);
inline const BlockMap& blocks_of(const HeapLayout& heap, Scope::Source source) {
  return source == Scope::Source::objects ? heap.objects.blocks : heap.blocks;
}

struct ProfileRequest {
  Metric metric = Metric::bytes;
  Scope scope;
  MomentSpec at;           // for the metrics of one moment
  bool has_moment = true;  // if not, `resident` is taken where the memory was largest, and `leaked` at the end
};

struct StackWeight {
  StackId stack = StackId::none;
  uint64_t weight = 0;
};

struct Profile {
  Metric metric = Metric::bytes;
  std::vector<StackWeight> stacks;  // ascending by id, each once, none with weight 0
  uint64_t total = 0;
  bool estimated = false;   // from sampled allocations
  std::string unknown;      // if set, why the trace cannot give this metric
  uint64_t suppressed = 0;  // of `unfreed` and `leaked`: the bytes of known leaks, which are not in the total

  // How to expand its stacks.
  Stacks::Leaf leaf() const {
    return is_stack_sample(metric) ? Stacks::Leaf::as_recorded : Stacks::Leaf::caller_of_allocator;
  }
  // Sorts and merges `weights`, and sums them up.
  static Profile of(Metric metric, std::vector<StackWeight> weights, bool estimated = false);
};

// Replays as needed. Throws Unsupported if the trace has no such metric. To get several of calls, bytes, peak, unfreed
// and temporary from one pass, use a UsageObserver.
Profile build_profile(Analysis& analysis, const ProfileRequest& request);

struct SiteWeight {
  SiteId site = SiteId::unknown;
  uint64_t weight = 0;
  StackId stack = StackId::none;  // the heaviest of the site
  uint64_t stack_count = 0;
};

// Heaviest first. Stack samples without Python frames go to their leaf, even in a library: that is where the time went.
std::vector<SiteWeight> rank_sites(const Profile& profile, const Analysis& analysis);

}  // namespace mprofiler::analyzer
