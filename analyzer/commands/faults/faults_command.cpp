#include <fmt/core.h>

#include "analyzer/analysis/faults/fault_owners.h"
#include "analyzer/commands/command.h"
#include "analyzer/render/json.h"
#include "analyzer/render/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// The faults on the pages of one site, by the line that touched them.
struct FaultGroup {
  std::optional<SiteId> allocated_at;
  uint64_t faults = 0;
  std::vector<std::pair<SiteId, uint64_t>> touched_at;  // the most first
};

// A fault inside a system call belongs to the line that made the call.
SiteId touching_site(StackId stack, const Analysis& analysis) {
  const Stacks& stacks = analysis.stacks();
  while (stack != StackId::none &&
         stacks.frames()[index_of(stacks.frame_of(stack))].type == logformat::Frame::Type::kernel) {
    stack = stacks.caller_of(stack);
  }
  return analysis.sites().of(stack);
}

std::vector<FaultGroup> group_faults(const std::vector<FaultShare>& shares, const Analysis& analysis) {
  std::map<std::optional<SiteId>, std::map<SiteId, uint64_t>> tallies;
  for (const FaultShare& share : shares) {
    const auto owner = share.allocating ? std::optional(analysis.sites().of(*share.allocating)) : std::nullopt;
    tallies[owner][touching_site(share.faulting, analysis)] += share.faults;
  }
  std::vector<FaultGroup> groups;
  for (const auto& [owner, touches] : tallies) {
    FaultGroup& group = groups.emplace_back(FaultGroup{owner, 0, {touches.begin(), touches.end()}});
    for (const auto& [site, faults] : touches) group.faults += faults;
    std::ranges::stable_sort(group.touched_at, {}, [](const auto& touch) { return ~touch.second; });
  }
  std::ranges::stable_sort(groups, {}, [](const FaultGroup& group) { return ~group.faults; });
  return groups;
}

std::string faults_text(const std::vector<FaultGroup>& groups, uint64_t total, const Analysis& analysis) {
  constexpr size_t kTouchesShown = 3;
  const Quality& quality = analysis.trace().quality();
  const bool knows_all_blocks = quality.traces_allocations && !quality.sampled && !quality.attached_late;
  std::string text =
      fmt::format("An estimated {} page faults, by the site that allocated the page:\n", format_count(total));
  for (const FaultGroup& group : groups) {
    const std::string owner = group.allocated_at ? analysis.sites().describe(*group.allocated_at)
                              : knows_all_blocks
                                  ? "outside any block or mapping (code, data, stacks, allocator, profiler)"
                                  : "no recorded block or mapping";
    text += fmt::format("{:>13} {:>4}  {}\n", format_count(group.faults), format_share(group.faults, total), owner);
    for (size_t index = 0; index < std::min(group.touched_at.size(), kTouchesShown); ++index) {
      const auto& [site, faults] = group.touched_at[index];
      text += fmt::format("{:>31} touched by {}\n", format_count(faults), analysis.sites().describe(site));
    }
  }
  uint64_t rest = total;
  for (const FaultGroup& group : groups) rest -= group.faults;
  if (rest != 0)
    text += fmt::format("{:>13} {:>4}  elsewhere; see --top\n", format_count(rest), format_share(rest, total));
  return text;
}

std::string faults_json(const std::vector<FaultGroup>& groups, uint64_t total, const Analysis& analysis) {
  Json json = json_of(analysis.trace().quality());
  json["total"] = total;
  json["sites"] = Json::array();
  for (const FaultGroup& group : groups) {
    Json entry = {
        {"allocated_at", group.allocated_at ? json_of(analysis.sites().location(*group.allocated_at)) : Json()},
        {"faults", group.faults}};
    for (const auto& [site, faults] : group.touched_at) {
      entry["touched_at"].emplace_back(json_of(analysis.sites().location(site)))["faults"] = faults;
    }
    json["sites"].push_back(std::move(entry));
  }
  return json_text(json);
}

void add_faults_options(OptionTable& options) {
  add_span_options(options);
  options.value("top,n", "N", "How many sites to list; 0 is all (default: 20, and all in JSON)");
  add_json_option(options);
  add_trace_options(options);
}

void run_faults(const Arguments& arguments) {
  const bool json = arguments.has("json");
  const size_t top = limit_of(arguments, "top", json ? SIZE_MAX : 20);
  const auto analysis = open_trace(arguments);
  std::vector<FaultGroup> groups = group_faults(attribute_faults(*analysis, scope_of(arguments, *analysis)), *analysis);
  uint64_t total = 0;
  for (const FaultGroup& group : groups) total += group.faults;
  groups.resize(std::min(groups.size(), top));
  print(json ? faults_json(groups, total, *analysis) : faults_text(groups, total, *analysis));
}

}  // namespace

Command faults_command() {
  return {.name = "faults",
          .summary = "Page faults, by who allocated the page and who touched it",
          .description =
              "Needs a trace that was recorded with --faults. For the faulting stacks alone, use --metric faults "
              "with sites or export.",
          .examples = {"manalyze faults tracedata/", "manalyze faults tracedata/ --from mark:warm --json"},
          .add_options = add_faults_options,
          .run = run_faults};
}

}  // namespace mprofiler::analyzer
