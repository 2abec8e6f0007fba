#include "analyzer/advice/advise.h"

#include <fmt/core.h>

#include "analyzer/advice/plans.h"
#include "analyzer/advice/search.h"
#include "analyzer/whatif/caveats.h"

namespace mprofiler::analyzer::advice {
namespace {

constexpr const char* kHowToRecord =
    "For checked figures, start the program under `mprofiler`, without --sample, and let the recording end cleanly.";

uint64_t least_saving(uint64_t rss_anon) { return std::max(2 * kMiB, rss_anon / 100 * 3); }

// Whether a replay of the calls to malloc shows what a change would do to these bytes.
bool is_replayed(const Finding& finding) {
  if (finding.is_of_objects) return false;
  return is_blamed(finding.cause) || finding.cause == Cause::not_purged || finding.cause == Cause::rounding ||
         finding.cause == Cause::alignment;
}

// Live data is needed for all that we know, the kernel drops pages of files by itself, and memory without a call has no
// line to change.
bool has_remedy_in_code(const Finding& finding, const Location& site) {
  if (finding.is_of_objects) return finding.cause == Cause::pins_pages;
  switch (finding.cause) {
    case Cause::live_data:
    case Cause::not_purged:
      return false;
    case Cause::file_pages:
      return finding.locked > finding.bytes / 2;
    case Cause::mapping:
      return finding.variety == Variety::plain && !site.is_stand_in;
    default:
      return true;
  }
}

void add_unchecked_code(const Explanation& explanation, const Sites& sites, bool of_heap, Advice& advice) {
  const uint64_t least = std::max(advice.least, least_saving(explanation.bytes()));
  for (const Finding& finding : explanation.findings) {
    if (finding.bytes < least || is_replayed(finding) != of_heap) continue;
    if (!has_remedy_in_code(finding, sites.location(finding.site))) continue;
    advice.remedies.push_back({.kind = Remedy::Kind::code, .saves = finding.bytes, .findings = {finding}});
  }
}

// A pool cannot part a site's survivors from its own freed blocks, and not every site can have one. So the replays say
// nothing against the remedies for those.
void add_beyond_replay(const std::vector<Finding>& findings, const Sites& sites, Advice& advice) {
  uint64_t least = advice.least;
  for (const Remedy& remedy : advice.remedies) least = std::max(least, 2 * remedy.saves);
  for (const Finding& finding : findings) {
    if (finding.bytes < least || !is_blamed(finding.cause)) continue;
    if (finding.survivors || !can_have_pool(sites.location(finding.site)))
      advice.remedies.push_back({.kind = Remedy::Kind::code, .saves = finding.bytes, .findings = {finding}});
  }
}

// The layout says what a trim or purge would return, and so does an allocator's setting that purges at once.
void add_unchecked_purge(const Snapshot& snapshot, const logformat::Process& process, Advice& advice) {
  const std::optional<uint64_t> after = snapshot.after_trim ? snapshot.after_trim : snapshot.after_purge;
  const uint64_t saves = minus_or_zero(advice.rss_anon, after.value_or(advice.rss_anon));
  if (saves < advice.least) return;
  advice.remedies.push_back({.kind = Remedy::Kind::call, .saves = saves});
  const Allocator& allocator = *advice.allocator;
  if (allocator.facts.has_trim || snapshot.purging == Purging::at_once) return;
  const Plan plan{&allocator, {&allocator.facts.remedial_trials.front()}};
  advice.remedies.push_back(
      {.saves = saves,
       .environment = plan.candidate().environment(allocator.recorded_settings(process.allocator_settings).kept)});
}

// Of remedies that save about as much, the one with least effort comes first. A figure that is only an upper bound
// counts half.
void rank(Advice& advice, uint64_t duration) {
  constexpr uint64_t kTimePerFault = 1000;
  const auto worth = [](const Remedy& remedy) { return remedy.is_checked ? remedy.saves : remedy.saves / 2; };
  const auto effort = [&](const Remedy& remedy) {
    const Remedy::Cost cost = remedy.cost.value_or(Remedy::Cost());
    const bool is_slow = cost.page_faults * static_cast<int64_t>(kTimePerFault) > static_cast<int64_t>(duration / 5);
    const bool changes_code = remedy.kind != Remedy::Kind::setting || remedy.with_trim;
    return std::tuple(changes_code, remedy.kind == Remedy::Kind::code, is_slow, remedy.replacement != nullptr,
                      remedy.cautions.size(), remedy.findings.size(), remedy.with_trim);
  };
  std::vector<Remedy>& remedies = advice.remedies;
  for (auto place = remedies.begin(); place != remedies.end(); ++place) {
    const uint64_t most = worth(*std::ranges::max_element(place, remedies.end(), {}, worth));
    const auto first = std::ranges::min_element(place, remedies.end(), {}, [&](const Remedy& remedy) {
      return std::tuple(worth(remedy) < most - most / 5, effort(remedy), worth(remedy) < most - most / 30);
    });
    std::rotate(place, first, first + 1);
  }
}

// A list of many is no advice: it keeps the best few, and of each sort no more than shows a real choice.
void shorten(Advice& advice) {
  constexpr size_t kMost = 5, kMostOfAKind = 2;
  std::vector<Remedy> kept;
  for (Remedy& remedy : advice.remedies) {
    const size_t alike = std::ranges::count_if(kept, [&](const Remedy& other) {
      return other.kind == remedy.kind && other.is_checked == remedy.is_checked &&
             (other.replacement != nullptr) == (remedy.replacement != nullptr);
    });
    const size_t most_alike = remedy.replacement != nullptr ? 1 : remedy.is_checked ? kMostOfAKind : kMost;
    if (kept.size() < kMost && alike < most_alike && (kept.empty() || remedy.saves >= kept.front().saves / 10))
      kept.push_back(std::move(remedy));
  }
  advice.remedies = std::move(kept);
}

Advice begin_advice(Analysis& analysis, const Moment& moment, const Explanation& explanation, uint64_t rss_anon) {
  Advice advice{.moment = moment,
                .moment_name = analysis.name_of(moment),
                .allocator = &analysis.allocator_of(moment.process),
                .rss_anon = rss_anon,
                .least = least_saving(rss_anon)};
  const auto live = std::ranges::find(explanation.findings, Cause::live_data, &Finding::cause);
  if (live != explanation.findings.end() && live->bytes >= advice.least) advice.largest_live_data = *live;
  return advice;
}

Advice finish_advice(Analysis& analysis, const Explanation& explanation, Advice advice) {
  add_unchecked_code(explanation, analysis.sites(), false, advice);
  const Moment& start = analysis.overview().processes[index_of(advice.moment.process)].start;
  rank(advice, minus_or_zero(advice.moment.time, start.time));
  shorten(advice);
  return advice;
}

// Those of the one process that is replayed.
std::vector<Finding> heap_findings(const Snapshot& snapshot) {
  std::vector<Finding> findings = snapshot.blame.findings;
  std::ranges::copy(snapshot.blame.aligned_holes, std::back_inserter(findings));
  std::ranges::copy(snapshot.blame.holdings, std::back_inserter(findings));
  std::erase_if(findings, [](const Finding& finding) { return !is_replayed(finding); });
  analyzer::rank(findings);
  return findings;
}

// Nobody has asked for these replays, and the machine may be the one that is short of memory.
bool is_affordable(const Trace& trace, const ProcessOverview& process, uint64_t patience) {
  constexpr uint64_t kLeastTimePerEvent = 600, kRoom = 8;
  return trace.event_count() <= patience / kLeastTimePerEvent &&
         process.peak_rss_anon <= whatif::available_memory() / kRoom;
}

}  // namespace

std::optional<Advice> advise(Analysis& analysis, const Snapshot& snapshot, const Explanation& explanation,
                             const whatif::RunOptions& options, std::optional<uint64_t> patience) {
  const Trace& trace = analysis.trace();
  const ProcessId id = snapshot.moment.process;
  const Ledger& ledger = snapshot.usage.ledger;
  Advice advice = begin_advice(analysis, snapshot.moment, explanation, ledger.rss_anon);
  if (const auto reason = whatif::why_not_replayable(trace, id)) {
    advice.why_unchecked = "a replay needs every call, but " + *reason;
    advice.how_to_check = kHowToRecord;
  } else if (!advice.allocator->is_known()) {
    advice.why_unchecked = "the program has an allocator of its own, and no file that a trace names is ever loaded";
    advice.how_to_check = "For checked figures, run `manalyze whatif TRACE --baseline LIBRARY`.";
  } else if (std::string pages = whatif::caveat_on_pages(trace); !pages.empty()) {
    advice.why_unchecked = std::move(pages);
    advice.how_to_check = "For checked figures, run manalyze on a machine like the one that recorded the trace.";
  } else if (ledger.waste() + ledger.overhead + ledger.other_items.allocator >= advice.least) {
    if (patience && !is_affordable(trace, analysis.overview().processes[index_of(id)], *patience)) return std::nullopt;
    try {
      const std::vector<Finding> findings = heap_findings(snapshot);
      search_by_replay(analysis, findings, snapshot.settings, options, patience, advice);
      add_beyond_replay(findings, analysis.sites(), advice);
    } catch (const TooSlow&) {
      return std::nullopt;
    } catch (const Unsupported& failure) {
      advice.why_unchecked = fmt::format("the program as it is could not be replayed: {}", failure.what());
      advice.how_to_check = "For checked figures, remove that obstacle and run `manalyze advise` again.";
    }
  }
  if (!advice.why_unchecked.empty()) {
    add_unchecked_purge(snapshot, trace.process(id), advice);
    add_unchecked_code(explanation, analysis.sites(), true, advice);
  }
  if (advice.replays != 0 && !explanation.is_of_one_process) {
    advice.notes.push_back(
        fmt::format("The checked figures are for process {} alone; a change may save as much in each process like it.",
                    trace.process(id).pid));
  }
  return finish_advice(analysis, explanation, std::move(advice));
}

Advice advise_without_layout(Analysis& analysis, const Moment& moment, const Explanation& explanation) {
  const ProcessShare* share = explanation.memory ? explanation.memory->share_of(moment.process) : nullptr;
  Advice advice = begin_advice(analysis, moment, explanation, share != nullptr ? share->rss_anon : 0);
  advice.why_unchecked =
      "the heap's layout is unknown, since " + analysis.trace().why_no_layout(moment.process).value();
  advice.how_to_check = kHowToRecord;
  return finish_advice(analysis, explanation, std::move(advice));
}

}  // namespace mprofiler::analyzer::advice
