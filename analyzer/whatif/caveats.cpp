#include "analyzer/whatif/caveats.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>
#include <unistd.h>

#include "analyzer/allocators/known_allocators.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::whatif {
namespace {

using Notes = std::vector<std::string>;

void note_baseline(const Comparison& comparison, const logformat::Process& process, Notes& notes) {
  const Outcome* baseline = comparison.baseline();
  if (baseline == nullptr || !comparison.fidelity) {
    const bool was_tried = std::ranges::any_of(comparison.outcomes, &Outcome::is_baseline);
    notes.push_back(
        was_tried ? "The recorded allocator could not be replayed, so the error of the replay is unknown."
                  : fmt::format("The program's malloc came from {}. whatif never loads a file that a trace names, so "
                                "the error of the replay is unknown; name the library with --baseline.",
                                printable(process.allocator_path)));
    return;
  }
  if (is_far(std::abs(comparison.fidelity->error), comparison.recorded.rss_anon)) {
    notes.emplace_back(
        "The replay of the recorded allocator does not match the recorded RSS, so the other figures are unreliable "
        "too.");
  }
  uint64_t sampled_peak = 0;
  for (const RecordedPoint& point : comparison.points) {
    if (point.at_sample) sampled_peak = std::max(sampled_peak, point.rss_anon);
  }
  if (is_far(minus_or_zero(baseline->peak_rss_anon, sampled_peak), sampled_peak)) {
    notes.push_back(
        fmt::format("No residency sample saw more than {}. The peaks assume that the program filled the large "
                    "blocks that were allocated and freed between two samples; record with a shorter `mprofiler "
                    "--interval` to check that.",
                    format_size(sampled_peak)));
  }
  if (!baseline->candidate.allocator->facts.is_in_libc &&
      library_stem(baseline->run.library) != library_stem(process.allocator_path)) {
    notes.push_back(fmt::format("The program's malloc came from {}; the replay used {}.",
                                printable(process.allocator_path), printable(baseline->run.library)));
  }
}

void note_machine(const Trace& trace, const Script& script, Notes& notes) {
  if (const std::string pages = caveat_on_pages(trace); !pages.empty()) {
    notes.push_back(fmt::format("A real run may hold quite different amounts, since {}.", pages));
  }
  const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
  if (script.threads != 0 && trace.start().cpu_count != 0 && trace.start().cpu_count != cpus) {
    notes.push_back(
        fmt::format("The trace was recorded with {} CPUs, and replayed with {}. glibc and jemalloc choose "
                    "their number of arenas by the CPU count; set arena_max or narenas to make it the same.",
                    trace.start().cpu_count, cpus));
  }
  const std::string& mode = trace.start().huge_pages;
  const auto modes = read_file("/sys/kernel/mm/transparent_hugepage/enabled");
  if (!mode.empty() && modes && modes->find('[' + mode + ']') == std::string::npos) {
    notes.push_back(fmt::format(
        "Transparent huge pages were set to '{}' for the recording, but are set differently here.", printable(mode)));
  }
}

void note_outcome(const Outcome& outcome, const Comparison& comparison, const Script& script, Notes& notes) {
  constexpr uint64_t kNoticeableLag = 50'000'000;
  const Candidate& candidate = outcome.candidate;
  if (!outcome.run.output.empty()) notes.push_back(fmt::format("{} printed: {}", candidate.name, outcome.run.output));
  if (outcome.run.lazily_freed >= kMiB) {
    notes.push_back(
        fmt::format("{}: {} of its RSS is freed with MADV_FREE, and is released when the kernel needs memory.",
                    candidate.name, format_size(outcome.run.lazily_freed)));
  }
  if (outcome.depends_on_timers && outcome.run.lag > std::max(kNoticeableLag, comparison.duration / 10)) {
    notes.push_back(
        fmt::format("{} was {} behind the recorded pace.", candidate.name, format_duration(outcome.run.lag)));
  }
  for (const Setting& setting : candidate.allocator->facts.settings) {
    const bool is_set = candidate.settings.contains(setting.name) || candidate.variables.contains(setting.variable);
    if (!is_set || setting.parameter == 0 || !script.mallopt_parameters.contains(setting.parameter)) continue;
    notes.push_back(fmt::format("{}: the program sets {} with mallopt, which overrides this candidate from then on.",
                                candidate.name, setting.name));
  }
}

}  // namespace

bool is_far(uint64_t difference, uint64_t size) { return difference > std::max(size / 10, 4 * kMiB); }

std::string caveat_on_pages(const Trace& trace) {
  if (trace.start().page_size == page_size_of_this_machine()) return "";
  return fmt::format("the trace was recorded with pages of {} KiB, and a replay on this machine has pages of {} KiB",
                     trace.start().page_size / kKiB, page_size_of_this_machine() / kKiB);
}

std::string caveat_on_glibc(const logformat::Process& process, const std::string& replayed) {
  if (process.libc_version.empty() || process.libc_version == replayed) return "";
  return fmt::format(
      "The trace was recorded with glibc {0}, but replayed with {1}, whose malloc may behave differently. To replay "
      "with {0}, give `advise` or `whatif` the option --glibc with the root folder of a system that has it.",
      process.libc_version, replayed);
}

std::vector<std::string> caveats_on_replay(const Trace& trace, ProcessId id, const Script& script) {
  const logformat::Process& process = trace.process(id);
  Notes notes;
  const auto dropped = allocator_named(process.allocator).recorded_settings(process.allocator_settings).dropped;
  if (!dropped.empty()) {
    notes.push_back(
        fmt::format("These recorded settings were left out, since only plain tunables are taken from a "
                    "trace: {}. whatif's --baseline and --candidate can set them.",
                    absl::StrJoin(dropped, ", ")));
  }
  note_machine(trace, script, notes);
  if (process.origin == logformat::Process::Origin::fork) {
    notes.emplace_back(
        "The process was forked: its parent's calls were replayed first, and shared pages count in full.");
  }
  return notes;
}

std::vector<std::string> caveats_of(const Comparison& comparison, const Trace& trace, const Script& script) {
  Notes notes;
  note_baseline(comparison, trace.process(comparison.moment.process), notes);
  const std::string other_glibc = caveat_on_glibc(trace.process(comparison.moment.process), comparison.libc_version);
  if (!other_glibc.empty()) notes.push_back(other_glibc);
  std::ranges::copy(caveats_on_replay(trace, comparison.moment.process, script), std::back_inserter(notes));
  for (const Outcome& outcome : comparison.outcomes) note_outcome(outcome, comparison, script, notes);
  return notes;
}

}  // namespace mprofiler::analyzer::whatif
