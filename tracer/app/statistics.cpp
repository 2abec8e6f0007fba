#include "tracer/app/statistics.h"

#include <fmt/chrono.h>

#include <set>

#include "logformat/support/text.h"
#include "logformat/support/units.h"
#include "tracer/os/console.h"

namespace mprofiler::tracer {
namespace {

std::string iso_time(uint64_t unix_nanoseconds) {
  const auto seconds = static_cast<std::time_t>(unix_nanoseconds / 1'000'000'000);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(seconds), unix_nanoseconds / 1'000'000 % 1000);
}

std::string stat_line(std::string_view key, std::string_view value) {
  return printable(key) + " : " + printable(value) + '\n';
}

std::string call_counts(const Totals& totals) {
  std::string text;
  for (unsigned call = 1; call < logformat::kCallCount; ++call) {
    text += fmt::format("num_of_{} : {}\n", call_name(static_cast<logformat::Call>(call)), totals.calls[call]);
  }
  return text + fmt::format("num_of_brk : {}\n", totals.break_changes);
}

}  // namespace

std::string format_statinfo(const logformat::RecordingStart& start, const std::vector<pid_t>& targets,
                            const Outcome* outcome) {
  std::vector<uint32_t> all(targets.begin(), targets.end());
  if (outcome != nullptr) all.insert(all.end(), outcome->totals.pids.begin(), outcome->totals.pids.end());
  std::set<uint32_t> seen;
  std::erase_if(all, [&](uint32_t pid) { return !seen.insert(pid).second; });
  const std::string pids = fmt::to_string(fmt::join(all, " "));

  std::string text = stat_line("mprofiler_version", start.tool_version) +
                     stat_line("command", quote_command(start.command)) +
                     stat_line("working_directory", start.working_directory) + stat_line("pids", pids) +
                     stat_line("start", iso_time(start.unix_time));
  if (start.sample_bytes != 0) text += fmt::format("sample_bytes : {}\n", start.sample_bytes);
  if (outcome != nullptr) {
    const Totals& totals = outcome->totals;
    text += stat_line("end", iso_time(start.unix_time + outcome->end.time));
    if (outcome->end.exit_status >= 0) text += fmt::format("exit_status : {}\n", outcome->end.exit_status);
    text += fmt::format("events : {}\nlost_events : {}\nthreads : {}\nallocations : {}\nallocated_bytes : {}\n",
                        outcome->end.events, outcome->lost_events, totals.threads, totals.allocations,
                        totals.allocated_bytes) +
            fmt::format("shared_writes : {}\n", totals.shared_writes) + call_counts(totals);
  }
  for (const auto& [key, value] : start.extras) text += stat_line(key, value);
  return text;
}

void print_outcome(const Settings& settings, const Outcome& outcome, const std::string& folder) {
  const Totals& totals = outcome.totals;
  if (outcome.end.reason == Session::EndReason::size_limit) say("recording stopped at --max-size");
  if (settings.prints_stat && settings.traces_allocations) {
    const size_t processes = std::set(totals.pids.begin(), totals.pids.end()).size();
    say(fmt::format("{}{} ({}) and {} in {}{}", settings.sample_bytes != 0 ? "sampled " : "",
                    counted(totals.allocations, "allocation"), format_size(totals.allocated_bytes),
                    counted(totals.releases, "release"), format_duration(outcome.end.time),
                    processes > 1 ? fmt::format(", in {} processes", format_count(processes)) : ""));
    if (folder.empty()) print_text(call_counts(totals));
  }
  if (settings.prints_stat && !settings.traces_allocations && folder.empty()) {
    say("nothing was kept: --no-save prints only the totals of allocations, and --no-trace records none");
  }
  print_saved(settings, outcome, folder);
}

void print_saved(const Settings& settings, const Outcome& outcome, const std::string& folder) {
  if (settings.prints_extra) {
    for (const auto& [key, value] : settings.extras) print_text(stat_line(key, value));
  }
  if ((settings.prints_stat || settings.prints_save) && !folder.empty()) {
    say(fmt::format("saved {}; next: manalyze {}", format_size(outcome.log_bytes), quote_command({folder})));
  }
}

}  // namespace mprofiler::tracer
