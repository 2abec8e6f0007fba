#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "analyzer/commands/export/format.h"
#include "analyzer/commands/export/live_tally.h"
#include "analyzer/trace/names.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

// Massif's own defaults.
constexpr uint64_t kEvenSnapshots = 100, kDetailedEvery = 10;
// From 100 levels on, ms_print warns of deep recursion.
constexpr size_t kMassifDepth = 96;

enum class Detail { empty, detailed, peak };

// ms_print drops the rest of a line after '#', which the name of every lambda holds. The full-width sign stays.
std::string without_comment_signs(const std::string& text) { return absl::StrReplaceAll(text, {{"#", "＃"}}); }

// A stack from its leaf, and its live bytes.
struct HeldPath {
  std::vector<LocationId> locations;
  uint64_t bytes = 0;
};

// Callers below 1% of the heap are summed up in one line, as massif does.
class MassifTree {
 public:
  MassifTree(const Analysis& analysis, const LiveTally& tally, Sink& out)
      : stacks_(&analysis.stacks()), out_(&out), total_(tally.total().bytes) {
    for (const auto& [stack, holding] : tally.by_stack()) {
      std::vector<LocationId> locations = stacks_->expand(stack);
      locations.resize(std::min(locations.size(), kMassifDepth));
      for (LocationId& id : locations) id = LocationId{index_of(analysis.sites().at(id))};
      paths_.push_back({std::move(locations), holding.bytes});
    }
    std::ranges::sort(paths_, {}, &HeldPath::locations);
  }

  void write() const {
    write_node({paths_, total_}, 0, "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.");
  }

 private:
  // Paths that agree so far.
  struct Group {
    std::span<const HeldPath> paths;
    uint64_t bytes = 0;
  };

  static std::vector<Group> callers_of(std::span<const HeldPath> paths, size_t depth) {
    std::vector<Group> groups;
    for (const HeldPath& path : paths) {
      if (path.locations.size() == depth) continue;
      if (groups.empty() || groups.back().paths[0].locations[depth] != path.locations[depth])
        groups.push_back({{&path, 1}});
      groups.back() = {{groups.back().paths.data(), &path + 1}, groups.back().bytes + path.bytes};
    }
    std::ranges::stable_sort(groups, std::greater(), &Group::bytes);
    return groups;
  }

  // Readers tell nodes apart by their address. One that is made up from the location does that across modules too.
  std::string label_of(LocationId id) const {
    const Location& location = stacks_->location(id);
    std::string label = fmt::format("0x{:X}: {}", index_of(id), location.function);
    if (!location.file.empty()) return fmt::format("{} ({}:{})", label, base_name(location.file), location.line);
    return location.module.empty() ? label : fmt::format("{} (in {})", label, location.module);
  }

  void write_node(const Group& group, size_t depth, const std::string& label) const {
    std::vector<Group> callers = callers_of(group.paths, depth);
    uint64_t small_count = 0, small_bytes = 0;
    for (; !callers.empty() && callers.back().bytes <= minus_or_zero(total_, 1) / 100; callers.pop_back()) {
      ++small_count;
      small_bytes += callers.back().bytes;
    }
    out_->write(fmt::format("{:{}}n{}: {} {}\n", "", depth, callers.size() + (small_count == 0 ? 0 : 1), group.bytes,
                            without_comment_signs(label)));
    for (const Group& caller : callers) write_node(caller, depth + 1, label_of(caller.paths[0].locations[depth]));
    if (small_count == 0) return;
    out_->write(fmt::format("{:{}}n0: {} in {} {} below massif's threshold (1.00%)\n", "", depth + 1, small_bytes,
                            small_count, small_count == 1 ? "place," : "places, all"));
  }

  const Stacks* stacks_;
  Sink* out_;
  uint64_t total_;
  std::vector<HeldPath> paths_;
};

// By position.
std::map<uint64_t, Detail> plan_snapshots(const Export& job) {
  const Trace& trace = job.analysis.trace();
  const Scope& scope = job.request.scope;
  LiveTally tally(trace, scope);
  job.analysis.replay({&tally});
  const uint64_t first = scope.from.position, last = std::min(scope.to.position, trace.event_count());

  if (trace.quality().inspected) return {{trace.event_count(), Detail::peak}};
  std::map<uint64_t, Detail> plan;
  for (uint64_t number = 0; number <= kEvenSnapshots; ++number) {
    const bool detailed = number != 0 && number % kDetailedEvery == 0;
    plan[first + minus_or_zero(last, first) * number / kEvenSnapshots] = detailed ? Detail::detailed : Detail::empty;
  }
  const size_t mark_stride = trace.marks().size() / kEvenSnapshots + 1;
  for (size_t index = 0; index < trace.marks().size(); index += mark_stride) {
    const uint64_t position = trace.marks()[index].event_index + 1;
    if (position >= first && position <= last) plan[position] = Detail::detailed;
  }
  plan[tally.peak_position()] = Detail::peak;
  return plan;
}

}  // namespace

void export_massif(const Export& job) {
  const Trace& trace = job.analysis.trace();
  trace.require_blocks();
  const Metric metric = job.request.metric;
  if (metric != Metric::bytes && metric != Metric::peak && metric != Metric::live) {
    throw Error(
        fmt::format("massif holds live bytes over time only; for {} use svg, pprof, folded or csv", name_of(metric)));
  }
  const std::string unit = job.arguments.text("time-unit").value_or("ms");
  if (unit != "ms" && unit != "B") throw Error(fmt::format("--time-unit: '{}' is neither ms nor B", unit));
  const std::map<uint64_t, Detail> plan = plan_snapshots(job);

  std::string description = "recorded by mprofiler";
  for (const std::string& label : trace.quality().labels) description += "; " + label;
  job.out.write(fmt::format("desc: {}\ncmd: {}\ntime_unit: {}\n", description,
                            without_comment_signs(quote_command(trace.start().command)), unit));

  LiveTally tally(trace, job.request.scope);
  Replay replay(trace);
  replay.add(tally);
  uint64_t number = 0;
  for (const auto& [position, detail] : plan) {
    constexpr const char* kDetailNames[] = {"empty", "detailed", "peak"};
    replay.run_to(position);
    job.out.write(
        fmt::format("#-----------\nsnapshot={}\n#-----------\ntime={}\nmem_heap_B={}\nmem_heap_extra_B={}\nmem_stacks_"
                    "B=0\nheap_tree={}\n",
                    number++, unit == "B" ? tally.turnover() : tally.time() / 1'000'000, tally.total().bytes,
                    tally.total().overhead, kDetailNames[static_cast<size_t>(detail)]));
    if (detail != Detail::empty) MassifTree(job.analysis, tally, job.out).write();
  }
}

}  // namespace mprofiler::analyzer
