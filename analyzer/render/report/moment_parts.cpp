#include "analyzer/render/report/moment_parts.h"

#include <deque>

#include "analyzer/analysis/usage.h"
#include "analyzer/render/report/heap_picture.h"
#include "analyzer/render/report/page_json.h"
#include "analyzer/render/report/result_columns.h"

namespace mprofiler::analyzer {
namespace {

struct ListedEvent {
  uint64_t position = 0;
  Event event;
  std::optional<Block> block;  // that it made or ended
};

// Keeps the last events before a position, and the first after it.
class EventWindow : public Observer {
 public:
  // It looks through `reach` events of the trace for each that it wants.
  EventWindow(const MomentRequest& request, uint64_t reach)
      : request_(&request), end_(request.moment.position + reach * request.detail.events_after) {}

  const MomentRequest& request() const { return *request_; }
  uint64_t end() const { return end_; }

  void on_event(const Step& step) override {
    const bool before = step.index < request_->moment.position;
    if (!before && (step.index >= end_ || after_++ >= request_->detail.events_after)) return;
    ListedEvent& listed =
        events_.emplace_back(ListedEvent{step.index + 1, step.process.trace().as_shown(step.event, step.index)});
    if (step.event.kind == EventKind::allocate) listed.block = block_from(step.event);
    if (step.event.kind == EventKind::release && !step.released.empty()) listed.block = step.released.front();
    if (before && events_.size() > request_->detail.events_before) events_.pop_front();
  }

  const std::deque<ListedEvent>& events() const { return events_; }

  // Of the blocks so far, the latest first.
  std::vector<uint64_t> addresses() const {
    std::vector<uint64_t> addresses;
    for (auto listed = events_.rbegin(); listed != events_.rend(); ++listed) {
      if (listed->block) addresses.push_back(listed->block->address);
    }
    return addresses;
  }

 private:
  const MomentRequest* request_;
  uint64_t end_;
  std::deque<ListedEvent> events_;
  uint64_t after_ = 0;
};

void add_event_columns(Part& part, const ListedEvent& listed, const Analysis& analysis) {
  const Event& event = listed.event;
  const Block block = listed.block.value_or(Block{.address = event.address, .stack = event.stack});
  const SiteId site = analysis.sites().of(block.stack);
  part["event.position"].add_near(listed.position);
  part["event.time"].add_near(event.time);
  part["event.kind"].add(static_cast<uint64_t>(event.kind));
  part["event.call"].add(static_cast<uint64_t>(event.call));
  part["event.thread"].add(index_of(event.thread));
  part["event.address"].add_near(block.address);
  part["event.size"].add(listed.block ? block.size() : event.size);
  part["event.stack"].add(index_of(block.stack));
  part["event.site"].add(index_of(site));
  part["event.block"].add(listed.block ? 1 : 0);
  part["event.slack"].add(block.slack);
  part["event.header"].add(block.address - block.extent().start);
  part["event.born"].add_near(block.time);
  part["event.owner"].add(index_of(block.thread));
  const auto& marks = analysis.trace().marks();
  const bool is_mark = event.kind == EventKind::mark && event.size < marks.size();
  part["event.text"].add_text(is_mark ? shortened_text(marks[event.size].name, 200) : "");
  part.used_ids.stacks.push_back(block.stack);
  part.used_ids.sites.push_back(site);
  part.used_ids.threads.insert(part.used_ids.threads.end(), {event.thread, block.thread});
}

// The blamed sites take turns with the largest.
std::vector<SiteId> notable_sites(const Blame& blame, const std::vector<SiteWeight>& largest) {
  std::vector<SiteId> sites;
  for (size_t rank = 0; rank < std::max(blame.findings.size(), largest.size()); ++rank) {
    if (rank < blame.findings.size()) sites.push_back(blame.findings[rank].site);
    if (rank < largest.size()) sites.push_back(largest[rank].site);
  }
  return sites;
}

MomentParts describe_heap(Analysis& analysis, const HeapLayout& heap, const Moment& moment, const MomentDetail& detail,
                          const std::vector<uint64_t>& focus, CellMemory& cells) {
  MomentParts parts;
  const Profile live = live_profile(heap, analysis.trace());
  std::optional<Snapshot> snapshot;
  if (heap.is_whole) snapshot = take_snapshot(analysis, moment, heap);
  const Snapshot* known = snapshot ? &*snapshot : nullptr;
  const Explanation explanation =
      explain_memory(analysis, moment, heap, known, detail.of_service ? Whose::service : Whose::process_alone);
  add_moment_json(parts.facts, analysis, moment, heap, known, explanation);
  add_profile_columns(parts.facts, live, analysis, detail.stacks);
  if (!snapshot) return parts;

  add_profile_columns(parts.facts, snapshot->blame.waste, analysis, detail.stacks);
  // Where nearly all is in this heap, it would only repeat the two above, with a row for each library.
  const Ledger& ledger = snapshot->usage.ledger;
  if (explanation.bytes() > ledger.live + ledger.waste() + 4 * kMiB) {
    add_profile_columns(parts.facts, explanation.resident, analysis, detail.stacks);
  }
  add_point_columns(parts.facts, {moment.position, moment.time, heap.live_bytes, heap.live_blocks, heap.live_bytes,
                                  snapshot->usage.ledger, snapshot->usage.ratios});
  const HeapPicture picture(analysis, heap, *snapshot, notable_sites(snapshot->blame, rank_sites(live, analysis)),
                            detail.cells, cells);
  for (const uint64_t blocks : detail.blocks) {
    parts.maps.push_back(picture.draw(blocks, focus));
    if (heap.live_blocks <= blocks) break;
  }
  return parts;
}

}  // namespace

void capture_moments(Analysis& analysis, const std::vector<MomentRequest>& requests,
                     FunctionRef<void(size_t, MomentParts)> take, CellMemory* earlier_cells) {
  CellMemory own_cells(analysis.sites());
  CellMemory& cells = earlier_cells != nullptr ? *earlier_cells : own_cells;
  // The events of other processes lie among those that are wanted.
  const uint64_t reach = analysis.trace().processes().size() == 1 ? 1 : 16;
  // The moments of a process with few events all have its start as theirs, and then share one replay.
  std::vector<Moment> starts;
  std::vector<std::vector<size_t>> by_start;
  std::map<std::pair<ProcessId, uint64_t>, size_t> places;
  for (size_t index = 0; index < requests.size(); ++index) {
    const auto& [moment, detail] = requests[index];
    const Moment& first = analysis.overview().processes[index_of(moment.process)].start;
    const uint64_t position = std::max(minus_or_zero(moment.position, reach * detail.events_before), first.position);
    const auto [place, is_new] = places.try_emplace({moment.process, position}, starts.size());
    if (is_new) starts.push_back({moment.process, position, first.time});
    by_start.resize(starts.size());
    by_start[place->second].push_back(index);
  }
  analysis.visit_processes(starts, [&](size_t place, const ReplayedProcess& earlier) {
    std::vector<size_t>& indexes = by_start[place];
    std::ranges::stable_sort(indexes, {}, [&](size_t index) { return requests[index].moment.position; });
    Replay replay(earlier, starts[place].position);
    std::deque<EventWindow> windows;
    for (const size_t index : indexes) replay.add(windows.emplace_back(requests[index], reach));
    std::vector<MomentParts> parts;
    for (const EventWindow& window : windows) {
      Moment moment = window.request().moment;
      replay.run_to(moment.position);
      if (!window.events().empty()) moment.time = std::max(moment.time, window.events().back().event.time);
      parts.push_back(describe_heap(analysis, replay.process(moment.process)->layout(), moment, window.request().detail,
                                    window.addresses(), cells));
    }
    for (size_t at = 0; at < indexes.size(); ++at) {
      replay.run_to(windows[at].end());
      for (const ListedEvent& listed : windows[at].events()) add_event_columns(parts[at].facts, listed, analysis);
      take(indexes[at], std::move(parts[at]));
    }
  });
}

}  // namespace mprofiler::analyzer
