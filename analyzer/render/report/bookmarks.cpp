#include "analyzer/render/report/page_data.h"
#include "analyzer/render/report/page_moments.h"
#include "analyzer/render/report/typical_points.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kMostMarks = 24, kMostImpactPeaks = 6;

// Each moment costs a pass over its heap, so one of many millions of blocks gets fewer than `wanted`.
size_t affordable_moments(const History& history, size_t wanted) {
  constexpr uint64_t kBlocksOfAllMoments = 12'000'000;
  const uint64_t blocks = std::ranges::max(history.points, {}, &HistoryPoint::live_blocks).live_blocks;
  return std::min<uint64_t>(wanted, kBlocksOfAllMoments / (blocks + 1));
}

class BookmarkList {
 public:
  explicit BookmarkList(Analysis& analysis) : analysis_(&analysis) {}

  // Moments with one name, such as a mark and the sample before it, show the same heap.
  void add(const Moment& moment, const std::string& role) {
    const auto [entry, added] = by_name_.try_emplace(analysis_->name_of(moment), bookmarks_.size());
    if (added) bookmarks_.push_back({moment});
    if (!role.empty()) bookmarks_[entry->second].roles.push_back(role);
  }
  std::vector<uint64_t> positions() const {
    std::vector<uint64_t> positions;
    positions.reserve(bookmarks_.size());
    for (const Bookmark& bookmark : bookmarks_) positions.push_back(bookmark.moment.position);
    return positions;
  }
  std::vector<Bookmark> take() { return std::move(bookmarks_); }

 private:
  Analysis* analysis_;
  std::map<std::string, size_t> by_name_;
  std::vector<Bookmark> bookmarks_;
};

// Only these moments have a ledger. Each costs a pass over a whole heap, so there are few.
void add_readings(BookmarkList& bookmarks, Analysis& analysis, const ProcessOverview& process) {
  constexpr size_t kMostReadings = 12;
  if (analysis.trace().quality().inspected) return bookmarks.add(process.worst, "inspection");
  bookmarks.add(process.worst, "worst");
  std::vector<Moment> moments;
  for (const ReadMoment& reading : analysis.overview().readings) {
    if (reading.moment.process == process.worst.process) moments.push_back(reading.moment);
  }
  const size_t count = std::min(moments.size(), kMostReadings);
  for (size_t index = 0; index < count; ++index) {
    const Moment& moment = moments[index * (moments.size() - 1) / std::max<size_t>(count - 1, 1)];
    const std::string name = analysis.name_of(moment);
    bookmarks.add(moment, name.starts_with("event:") ? "reading" : shortened_text(name, 200));
  }
}

}  // namespace

std::vector<const logformat::Mark*> evenly_chosen_marks(const Trace& trace, ProcessId process, size_t most) {
  std::vector<const logformat::Mark*> marks, kept;
  for (const logformat::Mark& mark : trace.marks()) {
    if (mark.process == process && mark.event_index < trace.event_count()) marks.push_back(&mark);
  }
  if (marks.size() <= most) return marks;
  for (size_t index = 0; index < most; ++index) kept.push_back(marks[index * (marks.size() - 1) / (most - 1)]);
  return kept;
}

std::vector<Bookmark> choose_bookmarks(Analysis& analysis, const History& history, const std::vector<Moment>& chosen,
                                       size_t fillers) {
  const ProcessId id = history.process;
  const ProcessOverview& process = analysis.overview().processes[index_of(id)];
  if (!analysis.trace().has_blocks() || history.points.empty()) return {};
  BookmarkList bookmarks(analysis);
  const auto add_point = [&](const HistoryPoint& point, const char* role) {
    bookmarks.add({id, point.position, point.time}, role);
  };

  for (const Moment& moment : chosen) {
    if (moment.process == id) bookmarks.add(moment, "chosen");
  }
  if (!analysis.trace().quality().inspected && !analysis.trace().why_no_layout(id)) {
    const Moment of_service = analysis.resolve({MomentSpec::Kind::sustained});
    const Moment own = resolve_for_process(analysis, {MomentSpec::Kind::sustained}, id);
    if (of_service.process == id && of_service.position != own.position) bookmarks.add(of_service, "service");
    bookmarks.add(own, "sustained");
  }
  if (analysis.trace().is_read(id)) {
    add_readings(bookmarks, analysis, process);
    return bookmarks.take();
  }
  if (history.has_layout && process.worst_waste != 0) bookmarks.add(process.worst, "worst");
  bookmarks.add(process.peak, "peak");
  bookmarks.add(process.exit, analysis.name_of(process.exit) == "exit" ? "exit" : "end");

  std::vector<size_t> peaks = history.peaks;
  std::ranges::stable_sort(peaks, std::greater(),
                           [&](size_t index) { return history.points[index].ratios.impact_score; });
  peaks.resize(std::min(peaks.size(), affordable_moments(history, kMostImpactPeaks)));
  for (const size_t index : peaks) add_point(history.points[index], "impact");
  for (const logformat::Mark* mark : evenly_chosen_marks(analysis.trace(), id, kMostMarks)) {
    bookmarks.add({id, mark->event_index + 1, mark->time}, "mark:" + shortened_text(mark->name, 200));
  }
  for (const size_t index :
       typical_points(history.points, bookmarks.positions(), affordable_moments(history, fillers))) {
    add_point(history.points[index], "");
  }
  return bookmarks.take();
}

}  // namespace mprofiler::analyzer
