#include "analyzer/render/opening.h"

#include <fmt/core.h>

#include "analyzer/render/leaks_output.h"
#include "analyzer/render/reading_output.h"
#include "analyzer/render/text.h"
#include "analyzer/trace/names.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

std::string_view name_of_kind(const Finding& finding) {
  switch (finding.cause) {
    case Cause::live_data:
      return "live data";
    case Cause::rounding:
      return "the rounding of blocks";
    case Cause::huge_pages:
      return "unused parts of huge pages";
    case Cause::thread_stacks:
      return "the stacks of threads";
    case Cause::mapping:
      return finding.variety == Variety::runtime_heap ? "a runtime's own heap" : "memory outside the heap";
    case Cause::shared_memory:
      return "shared memory";
    case Cause::file_pages:
      return "pages of files";
    case Cause::copied_pages:
      return "pages copied after a fork";
    default:
      return "free memory that stays resident";
  }
}

// The largest first.
std::vector<FindingKind> kinds_in(const Explanation& explanation) {
  std::vector<FindingKind> kinds;
  for (const Finding& finding : explanation.findings) {
    const auto kind = std::ranges::find(kinds, name_of_kind(finding), &FindingKind::name);
    if (kind == kinds.end()) {
      kinds.push_back({&finding, finding.bytes});
    } else if (finding.overlaps.empty()) {
      kind->bytes += finding.bytes;
    }
  }
  std::ranges::stable_sort(kinds, std::greater(), &FindingKind::bytes);
  return kinds;
}

bool has_line(const Finding& finding, const Analysis& analysis) {
  const Location& location = analysis.sites().location(finding.site);
  return location.size_class == 0 && !location.is_stand_in && finding.site != SiteId::unknown;
}

// It leaves out a site that `step` names.
std::string describe(const FindingKind& kind, uint64_t total, const std::string& step, const Analysis& analysis) {
  const Finding& largest = *kind.largest;
  std::string text = kind.bytes > total / 2 ? fmt::format("mostly {}", name_of_kind(largest))
                                            : fmt::format("of which the largest part ({}) is {}",
                                                          format_share(kind.bytes, total), name_of_kind(largest));
  const bool has_culprit = largest.bytes > kind.bytes / 2 && largest.cause != Cause::not_purged &&
                           largest.variety != Variety::runtime_heap && has_line(largest, analysis);
  const std::string site = analysis.sites().describe(largest.site);
  if (has_culprit && step.find(site) == std::string::npos)
    text += (is_blamed(largest.cause) ? " because of " : " from ") + site;
  return text;
}

// Live data may be needed and pages of files go by themselves, so any other large part comes before them.
const FindingKind& first_to_fix(const std::vector<FindingKind>& kinds, uint64_t total) {
  const auto found = std::ranges::find_if(kinds, [&](const FindingKind& kind) {
    return kind.largest->cause != Cause::live_data && kind.largest->cause != Cause::file_pages &&
           kind.bytes >= total / 5;
  });
  return found == kinds.end() ? kinds.front() : *found;
}

// `is_named` says that the sentence has given the finding's site already.
std::string step_for(const FindingKind& kind, bool is_named, const Analysis& analysis) {
  const Finding& finding = *kind.largest;
  const std::string site = is_named ? "that line" : analysis.sites().describe(finding.site),
                    saving = ", to save up to " + format_size(finding.bytes);
  if (finding.cause == Cause::file_pages && finding.locked <= finding.bytes / 2) return "";
  if (finding.variety == Variety::runtime_heap) return fmt::format("look inside it with {}'s own tools", finding.name);
  if (finding.cause != Cause::not_purged && !has_line(finding, analysis)) {
    if (analysis.trace().quality().inspected)
      return fmt::format("record it with `{}` to find the lines", sampling_command(analysis.trace()));
    return finding.cause == Cause::live_data ? "see the live data below" : "see the causes below";
  }
  if (finding.is_of_objects && finding.cause == Cause::pins_pages) {
    return fmt::format("make the lasting objects of {} apart from the short-lived ones{}", site, saving);
  }
  switch (finding.cause) {
    case Cause::live_data:
      return fmt::format("see whether {} needs its {}", site, format_size(finding.bytes));
    case Cause::pins_pages:
    case Cause::blocks_trim:
      if (finding.survivors) return fmt::format("reallocate the few blocks of {} that survive{}", site, saving);
      return fmt::format("keep the blocks of {} apart from shorter-lived ones{}", site, saving);
    case Cause::raised_threshold:
      return fmt::format("keep the block of {} from raising the mmap threshold{}", site, saving);
    case Cause::not_purged:
      return "have the allocator return its free pages, to save up to " + format_size(kind.bytes);
    default:
      return fmt::format("change {} as below{}", site, saving);
  }
}

// Empty unless a trim returns most of that kind.
std::string trim_step(const Snapshot& snapshot, const FindingKind& kind) {
  const uint64_t returned = minus_or_zero(snapshot.usage.ledger.rss_anon, snapshot.after_trim.value_or(UINT64_MAX));
  if (!is_blamed(kind.largest->cause) || returned < std::max(kind.bytes / 5 * 4, kNotable)) return "";
  return "call malloc_trim(0) after freeing much memory, to save up to " + format_size(returned);
}

std::string subject_of(const Explanation& explanation, const Snapshot* snapshot, const Trace& trace) {
  if (!explanation.is_of_one_process && explanation.memory) {
    return fmt::format("{} hold", counted(explanation.memory->sample.processes.size(), "process"));
  }
  return snapshot != nullptr ? fmt::format("{} holds", base_name(trace.process(snapshot->moment.process).executable))
                             : "The program holds";
}

}  // namespace

std::string_view FindingKind::name() const { return name_of_kind(*largest); }

std::optional<Opening> opening_of(const Explanation& explanation, const Snapshot* snapshot, const LeakReport* leaks,
                                  const Analysis& analysis, const SummaryParts& parts) {
  if (explanation.findings.empty()) return std::nullopt;
  const bool is_whole =
      explanation.memory && (!explanation.is_of_one_process || explanation.memory->sample.processes.size() == 1);
  const uint64_t total = is_whole ? explanation.memory->total() : explanation.bytes();
  const std::vector<FindingKind> kinds = kinds_in(explanation);
  const bool is_explained = explanation.unexplained <= kinds.front().bytes;
  const std::string what = is_explained ? describe(kinds.front(), total, parts.first_step, analysis)
                                        : "and the trace does not show what most of that is";
  const FindingKind& kind = first_to_fix(kinds, total);
  const Finding& finding = *kind.largest;
  std::string step = leaks != nullptr && finding.cause == Cause::live_data ? step_for_leaks(*leaks, analysis) : "";
  if (step.empty()) step = parts.first_step;
  // Replays have tried to move these blocks, to no avail.
  const bool is_refuted = parts.is_checked && is_blamed(finding.cause) && !finding.survivors && !finding.is_of_objects;
  if (step.empty() && !is_refuted && snapshot != nullptr) step = trim_step(*snapshot, kind);
  if (step.empty() && !is_refuted && finding.bytes >= kNotable) {
    step = step_for(kind, what.ends_with(analysis.sites().describe(finding.site)), analysis);
  }
  return Opening{.subject = subject_of(explanation, snapshot, analysis.trace()),
                 .total = total,
                 .what = what,
                 .step = step,
                 .kinds = kinds};
}

std::string opening_sentence(const Summary& summary, const Analysis& analysis, const SummaryParts& parts) {
  const auto opening = opening_of(summary.explanation, summary.snapshot ? &*summary.snapshot : nullptr,
                                  summary.leaks ? &*summary.leaks : nullptr, analysis, parts);
  if (!opening) return "";
  return fmt::format("{} {}, {}; {}.", opening->subject, format_size(opening->total), opening->what,
                     opening->step.empty() ? "nothing stands out to fix" : "first " + opening->step);
}

}  // namespace mprofiler::analyzer
