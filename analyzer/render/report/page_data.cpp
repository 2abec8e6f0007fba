#include "analyzer/render/report/page_data.h"

#include "analyzer/analysis/span_scope.h"
#include "analyzer/render/report/page_json.h"
#include "analyzer/render/report/result_columns.h"
#include "analyzer/whatif/saved_result.h"

namespace mprofiler::analyzer {
namespace {

void add_bookmark_columns(Part& part, const std::vector<Bookmark>& bookmarks) {
  for (size_t index = 0; index < bookmarks.size(); ++index) {
    part["stop.position"].add(bookmarks[index].moment.position);
    part["stop.time"].add(bookmarks[index].moment.time);
    for (const std::string& role : bookmarks[index].roles) {
      part["role.stop"].add(index);
      part["role.name"].add_text(role);
    }
  }
}

void add_mark_columns(Part& part, const Trace& trace, ProcessId process) {
  constexpr size_t kMarksDrawn = 1000;
  part["mark.count"].add(std::ranges::count(trace.marks(), process, &logformat::Mark::process));
  for (const logformat::Mark* mark : evenly_chosen_marks(trace, process, kMarksDrawn)) {
    part["mark.position"].add_near(mark->event_index + 1);
    part["mark.time"].add_near(mark->time);
    part["mark.name"].add_text(shortened_text(mark->name, 200));
  }
}

// A part lists its profiles one after another, and each should keep its heaviest stacks if not all fit.
template <class Id>
void interleave(std::vector<Id>& ids, const std::vector<size_t>& ends) {
  std::vector<Id> mixed;
  for (size_t rank = 0; mixed.size() < ids.size(); ++rank) {
    size_t start = 0;
    for (const size_t end : ends) {
      if (start + rank < end) mixed.push_back(ids[start + rank]);
      start = end;
    }
  }
  ids = std::move(mixed);
}

}  // namespace

PageData::PageData(Analysis& analysis, size_t stacks, bool opens_one_process)
    : analysis_(&analysis),
      stacks_(stacks),
      opens_one_process_(opens_one_process),
      usage_(analysis.trace()),
      histograms_(analysis) {
  if (analysis.trace().processes().size() == 1) {
    history_.emplace(analysis.trace(), HistoryOptions{.points = kTimelinePoints});
  }
}

std::vector<Observer*> PageData::observers() {
  std::vector<Observer*> observers{&usage_, &histograms_};
  if (history_) observers.push_back(&*history_);
  return observers;
}

std::vector<ProcessId> PageData::processes(const std::vector<Moment>& chosen) const {
  const std::vector<ProcessOverview>& overviews = analysis_->overview().processes;
  std::vector<ProcessId> ids;
  for (uint32_t id = 0; id < overviews.size(); ++id) {
    if (overviews[id].events != 0) ids.push_back(ProcessId{id});
  }
  if (ids.empty()) return ids;
  const ProcessId opening = analysis_->resolve({MomentSpec::Kind::sustained}).process;
  std::ranges::stable_sort(ids, {}, [&](ProcessId id) {
    const ProcessOverview& process = overviews[index_of(id)];
    return std::tuple(std::ranges::find(chosen, id, &Moment::process) - chosen.begin(), opening != id,
                      ~std::max(process.peak_rss_anon, process.largest_heap));
  });
  return ids;
}

Part PageData::outline(const std::vector<ProcessId>& processes, const std::vector<std::string>& sections) const {
  Part part;
  add_main_json(part, *analysis_, {opens_one_process_, processes, sections});
  return part;
}

Part PageData::series(uint64_t from, uint64_t to) const {
  constexpr size_t kSeriesPoints = 80'000;
  Part part;
  add_series_columns(part, analysis_->trace(), from, to, kSeriesPoints);
  return part;
}

Part PageData::usage_part(const UsageObserver& usage, const HistogramObserver& histograms, const Scope& samples,
                          size_t stacks) const {
  Part part;
  std::vector<size_t> site_ends, stack_ends;
  const auto add = [&](const Profile& profile) {
    if (!profile.unknown.empty()) return;
    add_profile_columns(part, profile, *analysis_, stacks);
    site_ends.push_back(part.used_ids.sites.size());
    stack_ends.push_back(part.used_ids.stacks.size());
  };
  if (analysis_->trace().quality().traces_allocations) {
    for (const Metric metric : {Metric::peak, Metric::unfreed, Metric::bytes, Metric::calls, Metric::temporary}) {
      add(usage.profile(metric));
    }
    histograms.add_columns(part, stacks / 10);
  }
  for (const Metric metric : {Metric::cpu, Metric::off_cpu, Metric::faults}) {
    try {
      add(build_profile(*analysis_, {.metric = metric, .scope = samples}));
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): the page does not offer what was not recorded
    }
  }
  interleave(part.used_ids.sites, site_ends);
  interleave(part.used_ids.stacks, stack_ends);
  return part;
}

Part PageData::usage() const { return usage_part(usage_, histograms_, {}, stacks_); }

Part PageData::samples(uint32_t pid) const { return usage_part(usage_, histograms_, {.pid = pid}, stacks_ / 4); }

ProcessParts PageData::process(ProcessId process, const std::vector<Moment>& chosen, size_t fillers) const {
  const Trace& trace = analysis_->trace();
  ProcessParts parts;
  History history;
  if (history_) {
    history = history_->result().front();
  } else {
    const ProcessOverview& overview = analysis_->overview().processes[index_of(process)];
    HistoryObserver observer(trace,
                             {.points = kTimelinePoints, .process = process, .expected_events = overview.events});
    UsageObserver usage(trace);
    HistogramObserver histograms(*analysis_);
    const auto replay = analysis_->seek(overview.start);
    replay->add(observer);
    replay->add(usage);
    replay->add(histograms);
    if (overview.exit.position < trace.event_count()) {
      replay->run_to(overview.exit.position);
      observer.on_finish();
    } else {
      replay->run();
    }
    history = observer.result()[index_of(process)];
    parts.usage = usage_part(usage, histograms, scope_of_program(trace, process), stacks_ / 4);
  }
  parts.bookmarks = choose_bookmarks(*analysis_, history, chosen, fillers);
  add_history_columns(parts.history, history, *analysis_);
  add_bookmark_columns(parts.history, parts.bookmarks);
  add_mark_columns(parts.history, trace, process);
  return parts;
}

std::map<std::string, Part> PageData::sections(size_t max_bytes) const {
  std::map<std::string, Part> parts;
  const auto add = [&](const char* name, FunctionRef<std::string()> make_json) {
    try {
      const std::string json = make_json();
      if (!json.empty()) parts[name].set_json(json);
    } catch (const Error& error) {
      parts[name]["error"].add_text(shortened_text(error.what(), 1000));
    }
  };
  // SECTIONS in page/main.ts has the view for each name.
  add("leaks", [&] { return leaks_section_json(*analysis_); });
  add("waits", [&] { return waits_section_json(*analysis_, max_bytes); });
  for (const char* name : {"advice", "whatif"})
    add(name, [&] { return whatif::load_result(analysis_->trace(), name); });
  return parts;
}

}  // namespace mprofiler::analyzer
