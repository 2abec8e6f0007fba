#include "analyzer/commands/top/follower.h"

#include <fmt/core.h>

#include <chrono>

#include "analyzer/render/memory_output.h"
#include "analyzer/render/text.h"
#include "analyzer/trace/names.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer::top {
namespace {

constexpr size_t kTrendSeconds = 300, kSitesInEachOrder = 100, kFramesShown = 60;

uint64_t delay_behind_recording(const Trace& trace) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return minus_or_zero(now.count(), trace.start().unix_time + trace.duration());
}

// A long path would push all the rest off the screen.
std::string short_command(std::vector<std::string> words) {
  if (!words.empty() && words.front().starts_with('/')) words.front() = std::string(base_name(words.front()));
  return quote_command(words);
}

struct SiteTally {
  SiteRow row;
  StackId stack = StackId::none;
  int64_t most_growth = 0;  // of that stack
};

// Naming a site and its stack is slow, so only those are kept that can come into view.
std::set<SiteId> leading_sites(const std::map<SiteId, SiteTally>& tallies) {
  std::set<SiteId> leading;
  for (const Order order : {&SiteRow::live, &SiteRow::growth, &SiteRow::since_mark, &SiteRow::waste}) {
    std::vector<std::pair<int64_t, SiteId>> ranked;
    for (const auto& [site, tally] : tallies) {
      if (tally.row.*order != 0) ranked.emplace_back(tally.row.*order, site);
    }
    std::ranges::sort(ranked, std::greater());
    ranked.resize(std::min(ranked.size(), kSitesInEachOrder));
    for (const auto& entry : ranked) leading.insert(entry.second);
  }
  return leading;
}

}  // namespace

Follower::Follower(Analysis& analysis) : analysis_(analysis), state_(analysis.trace().recording_state()) {
  analysis.prepare_sites();
  start_replay();
  note_service_samples(0);
}

void Follower::start_replay() {
  replay_.reset();
  snapshot_.reset();
  replay_.emplace(analysis_, watch_.emplace());
  choose_process(chosen_pid_);
}

void Follower::choose_process(std::optional<uint32_t> pid) {
  chosen_pid_ = pid;
  if (pid) watch_->set_shown_pid(*pid);
}

double Follower::work() {
  constexpr uint64_t kEventsAtOnce = 200'000;
  replay_->advance(kEventsAtOnce);
  if (replay_->has_caught_up()) return 1;
  return static_cast<double>(replay_->position()) / static_cast<double>(analysis_.trace().event_count());
}

bool Follower::read_on() {
  const Trace& trace = analysis_.trace();
  const uint32_t known_chunks = trace.log().chunk_count();
  const bool had_all_events = trace.quality().lost_events == 0;
  if (trace.has_grown()) {
    replay_->read_on();
    note_service_samples(known_chunks);
  }
  // Once events are lost, the calls no longer give any layout.
  if (had_all_events && trace.quality().lost_events != 0) start_replay();
  return std::exchange(state_, trace.recording_state()) != state_ || trace.log().chunk_count() != known_chunks;
}

void Follower::note_service_samples(uint32_t since) {
  for_each_new_service_sample(analysis_.trace(), since, [&](ServiceMemory& memory) {
    extend_trend(memory.sample.time);
    if (trend_.empty()) trend_.push_back(0);
    trend_.back() = memory.total();
    memory_ = std::move(memory);
  });
  extend_trend(analysis_.trace().duration());
}

// A sample holds until the next.
void Follower::extend_trend(uint64_t time) {
  const uint64_t seconds = minus_or_zero(time / kSecond, trend_second_);
  trend_second_ += seconds;
  if (!trend_.empty()) trend_.resize(trend_.size() + std::min<uint64_t>(seconds, kTrendSeconds), trend_.back());
  while (trend_.size() > kTrendSeconds) trend_.pop_front();
}

std::optional<ProcessId> Follower::process_to_show() const {
  std::optional<ProcessId> best;
  std::tuple<bool, bool, uint64_t> best_rank;
  for (const auto& [id, process] : watch_->processes()) {
    const uint64_t size = process.at_end ? process.peak_rss_anon : process.rss_anon;
    // The one that is shown stays until another is clearly larger, and a parent is as large as its new children.
    const bool is_favoured = shown_ ? id == *shown_ : !best;
    const std::tuple rank(analysis_.trace().process(id).pid == chosen_pid_, !process.at_end,
                          is_favoured ? size + size / 10 : size);
    if (!best || rank > best_rank) std::tie(best, best_rank) = std::pair(id, rank);
  }
  return best;
}

const ReplayedProcess& Follower::state_of(ProcessId id) const {
  const std::optional<ReplayedProcess>& at_end = watch_->processes().at(id).at_end;
  return at_end ? *at_end : *replay_->process(id);
}

ProcessRow Follower::row_of(ProcessId id) const {
  const Trace& trace = analysis_.trace();
  const WatchedProcess& watched = watch_->processes().at(id);
  ProcessRow row{.pid = trace.process(id).pid,
                 .command = short_command(trace.process(id).command),
                 .rss_anon = watched.rss_anon,
                 .live = state_of(id).live_bytes(),
                 .has_ended = watched.at_end.has_value()};
  for (const auto& change : watch_->recent_growth(id, trace.duration())) row.growth += change.second;
  return row;
}

// Null without a layout. It has only what the ledger and the sites need.
const Snapshot* Follower::snapshot_of(ProcessId id) {
  const WatchedProcess& watched = watch_->processes().at(id);
  const bool is_replayed = state_of(id).has_layout();
  if (!is_replayed && !watched.at_reading) return nullptr;
  const Moment moment = is_replayed ? watched.last_event : watched.reading;
  if (snapshot_ && snapshot_->moment.position == moment.position) return &*snapshot_;
  const HeapLayout heap = (is_replayed ? state_of(id) : *watched.at_reading).layout();
  return &snapshot_.emplace(Snapshot{.moment = moment,
                                     .moment_name = fmt::format("event:{}", moment.position - 1),
                                     .usage = measure_usage(heap),
                                     .blame = {.waste = assign_blame(heap, analysis_, moment.time).waste},
                                     .is_read = heap.is_read()});
}

std::vector<SiteRow> Follower::sites_of(ProcessId id, const Snapshot* snapshot) const {
  const Trace& trace = analysis_.trace();
  const Sites& sites = analysis_.sites();
  const ReplayedProcess& state = state_of(id);
  // The calls are more recent than any reading.
  const HeapLayout heap = trace.quality().inspected ? state.layout()
                                                    : HeapLayout{.blocks = state.live().heap(),
                                                                 .objects = {.blocks = state.objects().live().heap()},
                                                                 .is_whole = state.has_layout()};
  std::map<SiteId, SiteTally> tallies;
  for (const SiteGrowth& held : holdings_of(analysis_, heap, snapshot != nullptr ? snapshot->blame : Blame())) {
    tallies[held.site] = {.row = {.live = static_cast<int64_t>(held.live), .waste = static_cast<int64_t>(held.waste)},
                          .stack = held.stack};
  }
  const auto tally_of = [&](StackId stack) -> SiteTally& {
    return tallies.try_emplace(sites.of(stack), SiteTally{.stack = stack}).first->second;
  };
  for (const auto& [stack, bytes] : watch_->recent_growth(id, trace.duration())) {
    SiteTally& tally = tally_of(stack);
    tally.row.growth += bytes;
    if (bytes > tally.most_growth) std::tie(tally.stack, tally.most_growth) = std::pair(stack, bytes);
  }
  for (const auto& [stack, bytes] : watch_->growth_since_mark(id)) tally_of(stack).row.since_mark += bytes;

  std::vector<SiteRow> rows;
  for (const SiteId site : leading_sites(tallies)) {
    SiteRow& row = rows.emplace_back(tallies[site].row);
    row.site = sites.location(site);
    row.name = sites.describe(site);
    row.stack = stack_text(tallies[site].stack, analysis_, 2, kFramesShown);
  }
  return rows;
}

Picture Follower::picture() {
  const Trace& trace = analysis_.trace();
  // The processes have run on since the last sample of all of them.
  std::optional<ServiceMemory> memory = memory_;
  if (memory) memory->measured = state_ != RecordingState::under_way;
  Picture picture{.command = short_command(trace.start().command),
                  .state = state_,
                  .time = trace.duration(),
                  .events = trace.event_count(),
                  .notes = trace.quality().labels,
                  .mark = watch_->mark(),
                  .memory_text = memory_text({.memory = std::move(memory)}, false),
                  .total_memory = {trend_.begin(), trend_.end()}};
  if (trace.end() && trace.end()->exit_status >= 0) picture.exit_status = trace.end()->exit_status;
  // The first label then only says that the trace has no end.
  if (state_ != RecordingState::ended) picture.notes.erase(picture.notes.begin());
  if (picture.command.empty() && !trace.processes().empty())
    picture.command = short_command(trace.processes().front().command);

  shown_ = process_to_show();
  for (const auto& [id, watched] : watch_->processes()) {
    if (!watched.at_end || id == shown_) picture.processes.push_back(row_of(id));
  }
  std::ranges::stable_sort(picture.processes, std::greater(), &ProcessRow::rss_anon);
  if (shown_) {
    picture.process = row_of(*shown_);
    watch_->set_shown_pid(chosen_pid_.value_or(picture.process->pid));
    const Snapshot* snapshot = snapshot_of(*shown_);
    if (snapshot != nullptr) picture.ledger = snapshot->usage.ledger;
    picture.ledger_text = snapshot != nullptr ? ledger_text(*snapshot, trace, "")
                          : trace.has_blocks()
                              ? "The ledger and the waste come with the first reading of the heap, as at a mark.\n"
                              : "";
    picture.sites = sites_of(*shown_, snapshot);
  }
  if (chosen_pid_ && (!picture.process || picture.process->pid != *chosen_pid_)) {
    picture.notes.push_back(fmt::format("No running process has the pid {}, so the largest is shown.", *chosen_pid_));
  }
  if (state_ == RecordingState::under_way) picture.delay = delay_behind_recording(trace);
  return picture;
}

}  // namespace mprofiler::analyzer::top
