#include "analyzer/render/text.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "analyzer/render/advice.h"
#include "analyzer/render/findings_output.h"
#include "analyzer/render/memory_output.h"
#include "analyzer/render/opening.h"
#include "analyzer/render/reading_output.h"
#include "analyzer/render/table.h"
#include "analyzer/trace/names.h"
#include "analyzer/trace/python_sites.h"
#include "logformat/log/wait_records.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

std::string heading_of(const Summary& summary, const Trace& trace) {
  constexpr size_t kLongestCommand = 97, kShortCommand = 45;
  std::string command = quote_command(trace.start().command);
  if (command.empty() && !trace.processes().empty()) command = quote_command(trace.processes().front().command);
  if (command.size() > kLongestCommand) command = printable(command.substr(0, kLongestCommand)) + "...";
  if (trace.quality().inspected) return command + '\n';
  std::string text = command + (command.size() > kShortCommand ? "\n" : ": ") + format_duration(trace.duration());
  if (!trace.processes().empty()) {
    text += fmt::format(", {}, {}", counted(trace.pid_count(), "process"), counted(summary.threads, "thread"));
  }
  if (const auto& end = trace.end(); end && end->exit_status >= 0)
    text += fmt::format(", exit status {}", end->exit_status);
  return text + '\n';
}

std::string suppressed_text(uint64_t bytes) {
  return bytes == 0 ? "" : fmt::format("{} more are unfreed, but suppressed\n", format_size(bytes));
}

std::string totals_text(const Summary& summary, const Analysis& analysis, size_t rows) {
  const Trace& trace = analysis.trace();
  const Totals& totals = summary.totals;
  if (totals.allocations == 0 && totals.mismatches.unknown_releases == 0) return "No allocation was recorded.\n";
  const char* about = trace.quality().sampled ? "About " : "";
  std::string text = fmt::format("{}{} of {} in all", about, counted(totals.allocations, "allocation"),
                                 format_size(totals.allocated_bytes));
  if (summary.temporary_allocations) {
    text += fmt::format(" ({} temporary)", format_share(*summary.temporary_allocations, totals.allocations));
  }
  text += fmt::format("; {} live at the peak, {} {}\n", format_size(totals.peak_live_bytes),
                      format_size(totals.unfreed_bytes),
                      trace.quality().ended_early ? "when the recording ended"
                      : summary.leaks             ? "at the end"
                                                  : "unfreed");
  text += suppressed_text(summary.suppressed_bytes);
  if (totals.mismatches.unknown_releases != 0 && !trace.quality().sampled) {
    text += fmt::format("{} releases freed blocks whose allocation is not in the trace\n",
                        format_count(totals.mismatches.unknown_releases));
  }

  Table table{"lrl"};
  const auto add = [&](const char* title, Metric metric, const std::vector<SiteWeight>& sites) {
    for (size_t row = 0; row < std::min(sites.size(), rows); ++row) {
      table.add({row == 0 ? title : "", format_weight(metric, sites[row].weight),
                 analysis.sites().describe(sites[row].site)});
    }
  };
  add("at the peak", Metric::peak, summary.by_peak);
  add(trace.quality().ended_early || summary.leaks ? "at the end" : "unfreed", Metric::unfreed, summary.by_unfreed);
  add("calls", Metric::calls, summary.by_calls);
  return text + table.text();
}

// `with_remedy` is for a short summary, which gives at most that of the first cause.
std::string findings_text(const Summary& summary, const Analysis& analysis, bool is_full, bool with_remedy) {
  constexpr size_t kFew = 3, kMore = 5, kProcesses = 10;
  const Explanation& explanation = summary.explanation;
  const Snapshot* snapshot = summary.snapshot ? &*summary.snapshot : nullptr;
  const size_t rows = is_full ? kMore : kFew;
  const CausesWanted wanted{.top = rows,
                            .small_waste = snapshot != nullptr && snapshot->usage.ledger.waste() >= kNotable,
                            .explained = is_full       ? rows
                                         : with_remedy ? 1U
                                                       : 0U,
                            .with_evidence = is_full || analysis.trace().quality().inspected};
  return causes_text(explanation, snapshot, analysis, wanted) + live_data_text(explanation, analysis, rows) +
         processes_text(explanation, summary.inspected, analysis.trace(), is_full ? kProcesses : rows);
}

std::string check_text(const Snapshot& snapshot, const Trace& trace) {
  const Ledger& ledger = snapshot.usage.ledger;
  if (ledger.waste() + ledger.overhead < 2 * kNotable) return "";
  return trace.why_no_replay(snapshot.moment.process)
             ? "No saving is checked; `manalyze advise` ranks the remedies, and says how to check them.\n"
             : "No saving is checked yet; `manalyze advise` measures them by replay.\n";
}

std::string counters_text(const std::vector<CounterTotal>& counters) {
  std::string known, unknown;
  for (const CounterTotal& counter : counters) {
    std::string& list = counter.value ? known : unknown;
    append_listed(list, counter.name);
    if (!counter.value) continue;
    const uint64_t value = to_count(*counter.value);
    list += ' ' + (counter.unit == "ns" ? format_duration(value) : format_count(value));
  }
  if (!unknown.empty()) append_listed(known, "unavailable: " + unknown, "; ");
  return known.empty() ? "" : wrap_paragraph("Counters: " + known);
}

// The commands for what the trace holds and the summary does not show.
std::string further_commands_text(const Trace& trace) {
  using logformat::StackSample;
  bool has_cpu = false, has_faults = false;
  trace.log().for_each<StackSample>([&](const StackSample& sample) {
    has_cpu |= sample.type == StackSample::Type::cpu;
    has_faults |= sample.type == StackSample::Type::fault;
  });
  Table table{"ll"};
  if (!trace.quality().traces_allocations && !trace.series().empty()) {
    table.add({"memory and counters over time", "manalyze timeline"});
  }
  if (has_cpu) table.add({"CPU samples", "manalyze sites --metric cpu"});
  if (has_faults) table.add({"page faults", "manalyze faults"});
  if (trace.log().count(logformat::WaitMethod::kKind) != 0) table.add({"waits", "manalyze waits"});
  return table.empty() ? "" : "\nAlso in this trace\n" + table.text();
}

// A container's insides must not push the site out of view. The call that the site made stays.
size_t frames_to_skip(StackId stack, const std::vector<LocationId>& ids, size_t most, const Sites& sites) {
  const auto site = std::ranges::find(ids, sites.of(stack), [&](LocationId id) { return sites.at(id); });
  if (ids.size() <= most || site == ids.end()) return 0;
  return minus_or_zero(site - ids.begin(), most > 1 ? 1 : 0);
}

std::string points_text(const History& history) {
  constexpr size_t kRows = 20;
  const size_t stride = history.points.size() / kRows + 1;
  Table table{"rrrrrrrrrl"};
  table.add({"event", "time", "RSS", "live", "pinned", "retained", "free", "frag.", "impact"});
  for (size_t index = 0; index < history.points.size(); ++index) {
    const bool is_peak = std::ranges::binary_search(history.peaks, index);
    if (index % stride != 0 && index + 1 != history.points.size() && !is_peak) continue;
    const HistoryPoint& point = history.points[index];
    const Ledger& ledger = point.ledger;
    table.add({std::to_string(point.position - 1), format_duration(point.time),
               (ledger.measured ? "" : "~") + format_size(ledger.rss_anon), format_size(ledger.live),
               format_size(ledger.pinned), format_size(ledger.retained), fmt::format("{:.2f}", point.ratios.free_ratio),
               fmt::format("{:.2f}", point.ratios.fragmentation_ratio),
               fmt::format("{:.2f}", point.ratios.impact_score), is_peak ? "peak" : ""});
  }
  return table.text();
}

}  // namespace

std::string format_share(uint64_t part, uint64_t whole) {
  return fmt::format("{:.0f}%", whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole));
}

std::string format_weight(Metric metric, uint64_t weight) {
  if (metric == Metric::off_cpu) return format_duration(weight);
  return std::string_view(unit_of(metric)) == "bytes" ? format_size(weight) : format_count(weight);
}

std::string format_size_change(int64_t bytes) {
  const auto bits = static_cast<uint64_t>(bytes);
  return bytes == 0 ? "0" : bytes < 0 ? "-" + format_size(-bits) : "+" + format_size(bits);
}

std::string describe(const logformat::Process& process) {
  return fmt::format("{} (pid {})", base_name(process.executable), process.pid);
}

std::string stack_text(StackId stack, const Analysis& analysis, size_t indent, size_t most, Stacks::Leaf leaf) {
  if (most == 0) return "";
  const std::vector<LocationId> ids = without_interpreter(analysis.stacks().expand(stack, leaf), analysis.stacks());
  const size_t first = leaf == Stacks::Leaf::as_recorded ? 0 : frames_to_skip(stack, ids, most, analysis.sites());
  const size_t end = first + std::min(ids.size() - first, most);
  const std::string margin(indent, ' ');
  std::string text = first == 0 ? "" : fmt::format("{}in {}\n", margin, counted(first, "inner frame"));
  for (size_t depth = first; depth < end; ++depth) {
    text +=
        fmt::format("{}{} {}\n", margin, depth == 0 ? "at" : "by", describe(analysis.stacks().location(ids[depth])));
  }
  if (end < ids.size()) text += fmt::format("{}and {} more\n", margin, ids.size() - end);
  return text;
}

std::string summary_text(const Summary& summary, const Analysis& analysis, const SummaryParts& parts) {
  const Trace& trace = analysis.trace();
  const Snapshot* snapshot = summary.snapshot ? &*summary.snapshot : nullptr;
  const bool is_full = parts.is_full || snapshot == nullptr;
  const std::string opening = opening_sentence(summary, analysis, parts);
  std::string text = (opening.empty() ? "" : wrap_paragraph(opening) + '\n') + heading_of(summary, trace);
  if (trace.quality().inspected && snapshot != nullptr) text += inspection_heading(*snapshot, trace);
  for (const std::string& label : trace.quality().labels) text += wrap_paragraph(label);
  text += memory_text(summary.explanation, is_full);

  if (snapshot != nullptr) {
    const bool is_sustained = summary.is_sustained && !trace.quality().inspected;
    text += ledger_text(*snapshot, trace, is_sustained ? "its sustained size" : "");
  } else if (trace.has_blocks()) {
    text += wrap_paragraph("No ledger, since " + summary.why_no_snapshot + '.');
  }
  if (snapshot == nullptr && summary.peak_rss_anon != 0) {
    text +=
        fmt::format("RSS reached {}; how much of it is live or free is unknown.\n", format_size(summary.peak_rss_anon));
  }
  std::vector<std::string> sentences = diagnosis_of(summary, analysis);
  if (snapshot != nullptr)
    std::ranges::copy(is_full ? notes_on(*snapshot) : doubts_about(*snapshot), std::back_inserter(sentences));
  if (!sentences.empty()) text += wrap_paragraph(absl::StrJoin(sentences, " "));
  text += findings_text(summary, analysis, is_full, parts.first_step.empty()) + parts.advice;
  if (snapshot != nullptr && !parts.is_checked) text += check_text(*snapshot, trace);
  if (trace.quality().traces_allocations) text += '\n' + totals_text(summary, analysis, is_full ? 3 : 0);
  if (trace.quality().inspected && snapshot != nullptr) text += next_steps_text(trace);
  if (is_full) return text + counters_text(summary.counters) + further_commands_text(trace);
  return text + "`manalyze summary --full` adds evidence, top sites and counters.\n";
}

std::string sites_text(const Profile& profile, const Analysis& analysis, size_t top, size_t frames) {
  if (!profile.unknown.empty()) return fmt::format("{}: unknown\n", name_of(profile.metric));
  const std::vector<SiteWeight> sites = rank_sites(profile, analysis);
  std::string text = fmt::format(
      "{}: {}{} at {}\n", name_of(profile.metric), profile.estimated ? "an estimated " : "",
      profile.metric == Metric::cpu ? counted(profile.total, "sample") : format_weight(profile.metric, profile.total),
      counted(sites.size(), "site"));
  text += suppressed_text(profile.suppressed);
  uint64_t listed = 0;
  const auto add_row = [&](uint64_t weight, const std::string& name) {
    text += fmt::format("{:>13} {:>4}  {}\n", format_weight(profile.metric, weight),
                        format_share(weight, profile.total), name);
    listed += weight;
  };
  for (size_t row = 0; row < std::min(sites.size(), top); ++row) {
    add_row(sites[row].weight, analysis.sites().describe(sites[row].site));
    text += stack_text(sites[row].stack, analysis, 22, frames, profile.leaf());
  }
  if (sites.size() > top)
    add_row(profile.total - listed, fmt::format("in {} more; see --top", format_count(sites.size() - top)));
  return text;
}

std::string history_text(const History& history, const Analysis& analysis) {
  constexpr size_t kStacks = 5, kFrames = 5;
  std::string text =
      fmt::format("The heap of {} over time (~ marks an estimate); look closer with `snapshot --at event:N`\n{}",
                  describe(analysis.trace().process(history.process)), points_text(history));
  uint64_t count = 0;
  for (const NeedlessGrowth& growth : history.needless_growth) count += growth.count;
  text += fmt::format("\nThe brk heap changed size {}; {} it grew although enough bytes were free.\n",
                      counted(history.brk_event_count, "time"), counted(count, "time"));
  for (const NeedlessGrowth& growth :
       std::span(history.needless_growth).first(std::min(history.needless_growth.size(), kStacks))) {
    text += fmt::format("  {} in {}, for requests of up to {}\n{}", format_size(growth.bytes),
                        counted(growth.count, "step"), format_size(growth.largest_request),
                        stack_text(growth.stack, analysis, 4, kFrames));
  }
  return text;
}

}  // namespace mprofiler::analyzer
