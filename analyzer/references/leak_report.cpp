#include "analyzer/references/leak_report.h"

#include <absl/container/flat_hash_map.h>

#include "analyzer/references/growth.h"

namespace mprofiler::analyzer {
namespace {

bool is_periodic(const Scan& scan) { return scan.reason == logformat::Residency::Reason::periodic; }

// A program that tidies up has no holders left at its exit.
Scan choose_scan(const std::vector<Scan>& scans, const LeakRequest& request) {
  const Scan nearest = nearest_scan(scans, request.moment);
  if (request.is_exact) return nearest;
  std::vector<Scan> named = scans;
  std::erase_if(named, [&](const Scan& scan) { return is_periodic(scan) || scan.bytes < nearest.bytes / 2; });
  if (named.empty()) return nearest;
  const Scan chosen = nearest_scan(named, request.moment);
  // Of a mark and the exit right after it, the mark still has what main() holds.
  return *std::ranges::find_if(named, [&](const Scan& scan) { return is_same_heap(scan, chosen); });
}

std::vector<Loss> losses_in(const ReferenceGraph& graph, const Ownership& ownership, const Trace& trace) {
  return find_losses(graph, ownership, [&](StackId stack) { return trace.is_suppressed(stack); });
}

bool is_leaked(Loss loss) { return loss != Loss::none && loss != Loss::suppressed; }

std::vector<TypeTotal> total_types(const ReferenceGraph& graph, const std::vector<Loss>& losses) {
  std::vector<TypeTotal> types(graph.type_names.size());
  for (uint32_t block = 0; block < graph.block_count(); ++block) {
    TypeTotal& type = types[graph.types[block]];
    ++type.blocks;
    type.bytes += graph.sizes[block];
    type.leaked_bytes += is_leaked(losses[block]) ? graph.sizes[block] : 0;
  }
  for (size_t index = 0; index < types.size(); ++index) types[index].name = graph.type_names[index];
  std::erase_if(types, [](const TypeTotal& type) { return type.name.empty() || type.blocks == 0; });
  std::ranges::stable_sort(types, std::greater(), &TypeTotal::bytes);
  return types;
}

void add_problems(std::vector<std::string>& problems, const ReferenceGraph& graph) {
  for (const std::string& problem : graph.problems) {
    if (std::ranges::count(problems, problem) == 0) problems.push_back(problem);
  }
}

}  // namespace

LeakReport report_leaks(Analysis& analysis, const LeakRequest& request) {
  const Trace& trace = analysis.trace();
  const ProcessId process = request.moment.process;
  const std::vector<Scan> all = scans_of(analysis, process);
  const Scan scan = choose_scan(all, request), last = all.back();
  // A leak stays, so the last scan has all that a periodic one has.
  LeakReport report{.scan = scan, .scan_of_leaks = is_periodic(scan) && !request.is_exact ? last : scan};

  std::vector<Scan> scans;
  if (request.wants_growth) scans = scans_for_growth(all, scan, trace.process(process).start_time);
  if (!scans.empty()) report.growth_since = scans.front();
  const size_t earlier_count = scans.size();
  scans.push_back(scan);
  if (!request.is_exact && last.index != scan.index) scans.push_back(last);

  std::vector<HolderSizes> earlier;
  visit_graphs(analysis, scans, [&](size_t index, const ReferenceGraph& graph) {
    const Ownership ownership = find_owners(graph);
    if (index < earlier_count) earlier.emplace_back(find_holders(graph, ownership));
    const std::vector<Loss> losses = losses_in(graph, ownership, trace);
    Leaks leaks = tally_leaks(graph, losses, analysis.sites());
    if (index == 0 && earlier_count != 0) report.leaked_before = leaks.bytes;
    if (scans[index].index == report.scan_of_leaks.index) {
      report.leaks = std::move(leaks);
      add_problems(report.problems, graph);
    } else if (index > earlier_count) {
      report.leaked_at_end = leaks.bytes;
    }
    if (index != earlier_count) return;
    report.types = total_types(graph, losses);
    report.holders = find_holders(graph, ownership);
    if (request.wants_steps) add_steps(report.holders, graph, ownership, analysis.sites());
  });
  add_growth(report.holders, earlier);
  for (const Holder& holder : report.holders) {
    report.reachable_bytes += holder.retained_bytes;
    report.reachable_blocks += holder.retained_blocks;
  }
  return report;
}

ProcessId largest_scanned_process(Analysis& analysis, std::optional<uint32_t> pid) {
  const Trace& trace = analysis.trace();
  analysis.require_pid(pid);
  std::vector<Scan> scans = all_scans(analysis);
  std::erase_if(scans, [&](const Scan& scan) { return pid && trace.process(scan.moment.process).pid != *pid; });
  if (scans.empty()) refuse_without_references(trace);
  const ProcessId largest = analysis.largest_process(pid);
  const auto rank = [&](const Scan& scan) { return std::pair(scan.moment.process == largest, scan.bytes); };
  return std::ranges::max_element(scans, {}, rank)->moment.process;
}

LeakedStacks leaked_stacks(Analysis& analysis, const std::optional<Moment>& moment, std::optional<uint32_t> pid) {
  const Trace& trace = analysis.trace();
  std::vector<Scan> scans;
  if (moment) {
    scans = {nearest_scan(scans_of(analysis, moment->process), *moment)};
  } else {
    std::map<ProcessId, Scan> last;
    for (const Scan& scan : all_scans(analysis)) {
      if (!pid || trace.process(scan.moment.process).pid == *pid) last[scan.moment.process] = scan;
    }
    for (const auto& entry : last) scans.push_back(entry.second);
    if (scans.empty()) refuse_without_references(trace);
  }

  LeakedStacks result{.scans = scans, .are_estimated = trace.quality().sampled};
  const Moment wanted = moment ? *moment : analysis.overview().processes[index_of(analysis.largest_process(pid))].exit;
  result.misses_moment = std::ranges::none_of(scans, [&](const Scan& scan) { return is_at(scan, wanted, analysis); });
  absl::flat_hash_map<StackId, uint64_t> bytes;
  visit_graphs(analysis, scans, [&](size_t, const ReferenceGraph& graph) {
    const std::vector<Loss> losses = losses_in(graph, find_owners(graph), trace);
    for (uint32_t block = 0; block < graph.block_count(); ++block) {
      if (losses[block] == Loss::none || (!moment && graph.is_inherited[block])) continue;
      (is_leaked(losses[block]) ? bytes[graph.stacks[block]] : result.suppressed_bytes) += graph.sizes[block];
    }
    add_problems(result.problems, graph);
  });
  result.bytes.assign(bytes.begin(), bytes.end());
  return result;
}

}  // namespace mprofiler::analyzer
