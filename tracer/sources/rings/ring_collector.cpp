#include "tracer/sources/rings/ring_collector.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "logformat/allocators/allocation_sampler.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/rings/failed_call.h"

namespace mprofiler::tracer {
namespace {

// Longer than this, the thread is probably suspended, and the others must not be made to wait for it.
constexpr uint64_t kReallocPatience = 200'000'000;
constexpr unsigned kMicrosecondsBetweenLooks = 50;

// The file is sparse, but its size counts against `ulimit -f`.
uint64_t ring_file_size() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur < ring::ring_offset(1)) {
    throw Error("the limit on file sizes leaves no room for shared memory; raise `ulimit -f`");
  }
  return std::min<uint64_t>(ring::ring_offset(ring::kMaxRings), limit.rlim_cur);
}

// The kernel offers this clock only while it finds the counters of all cores steady and in step.
bool have_cores_one_clock() {
  static const bool answer = [] {
    std::istringstream names(
        read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource").value_or(""));
    return std::count(std::istream_iterator<std::string>(names), {}, "tsc") != 0;
  }();
  return answer;
}

}  // namespace

RingCollector::RingCollector(ProcessImage& image, bool estimates_live_bytes)
    : file_("mprofiler-rings", ring_file_size()),
      header_(file_.map(0, sizeof(ring::ProcessHeader))),
      context_{image, *static_cast<ring::ProcessHeader*>(header_.get_address())} {
  const Settings& settings = image.sink().recording().settings();
  ring::ProcessHeader& header = context_.header;
  header.id = index_of(image.id());
  header.stack_limit = settings.stack_limit;
  const bool may_be_attached = image.record().origin != logformat::Process::Origin::exec;
  header.has_own_filter = may_be_attached && has_own_seccomp_filter(image.pid()) ? 1 : 0;
  header.records_python = settings.records_python ? 1 : 0;
  header.has_common_clock = have_cores_one_clock() ? 1 : 0;
  header.sample_bytes = settings.sample_bytes;
  header.extra_samples = allocators::ExtraSchedule::head_start(image.sink().totals().extra_samples);
  uint32_t rings = ring::kMaxRings;
  while (ring::ring_offset(rings) > file_.size()) --rings;
  header.ring_limit = rings;
  context_.is_sampled = settings.sample_bytes != 0;
  if (context_.is_sampled || estimates_live_bytes) context_.live.emplace(settings.sample_bytes);
}

RingCollector::~RingCollector() {
  // The process may run on. Its threads look up, and stop writing.
  context_.header.abandoned = 1;
  ++context_.header.epoch;
  for (RingReader& ring : rings_) ring.discard();
  rings_.clear();
  file_.discard_from(sizeof(ring::ProcessHeader));
}

void RingCollector::give_up(const std::string& reason) {
  has_given_up_ = true;
  context_.image.sink().recording().add_notice(
      {fmt::format("the rest of process {} is not recorded: {}", context_.image.pid(), reason), 1});
  context_.header.abandoned = 1;
  ++context_.header.epoch;
}

std::optional<uint64_t> RingCollector::find_horizon() {
  std::optional<uint64_t> horizon;
  const auto look_at_rings = [&] {
    for (const RingReader& ring : rings_) {
      const auto order = ring.newest_unread_order();
      if (order && (!horizon || *order > *horizon)) horizon = order;
    }
  };
  const auto map_new_rings = [&] {
    const uint32_t count = std::min(context_.header.ring_count.load(), ring::kMaxRings);
    for (uint32_t index = rings_.size(); index < count; ++index) {
      if (ring::ring_offset(index + 1) > file_.size()) throw Error("it has overwritten mprofiler's event buffer");
      rings_.emplace_back(file_.map(ring::ring_offset(index), sizeof(ring::RingHeader) + ring::ring_bytes(index)),
                          context_);
    }
  };
  if (has_given_up_) return horizon;
  try {
    map_new_rings();
    look_at_rings();
    // A ring that was added meanwhile may hold events from before the horizon.
    map_new_rings();
  } catch (const Error& error) {
    give_up(error.what());
  }
  return horizon;
}

// Each piece is about one chunk of the log. What is left at the end is too little to be worth another thread.
void RingCollector::hand_off_backlog(uint64_t horizon, bool is_final) {
  constexpr unsigned kLeastRings = 3;
  constexpr uint64_t kLeastWords = 1 << 19, kWordsPerPiece = 1 << 20;
  // The others need each event in its turn.
  if (context_.live || context_.types || !context_.image.sink().takes_runs() || rings_.size() < kLeastRings) return;
  for (uint64_t last = 0; last != horizon;) {
    uint64_t words = 0, first = horizon;
    unsigned waiting_rings = 0;
    for (RingReader& ring : rings_) {
      const uint64_t own_words = ring.refresh();
      context_.now = context_.image.sink().recording().now();
      const auto order = ring.next_order();
      if (!order || *order > horizon) continue;
      words += own_words;
      first = std::min(first, *order);
      ++waiting_rings;
    }
    if (waiting_rings < kLeastRings || words < kLeastWords) return;
    const uint64_t pieces = (words + kWordsPerPiece - 1) / kWordsPerPiece;
    last = first + (horizon - first) / pieces;
    hand_off_events(last, words / pieces / ring::kReleaseWords, is_final);
  }
}

void RingCollector::hand_off_events(uint64_t last_order, size_t expected_events, bool is_final) {
  Recording& recording = context_.image.sink().recording();
  context_.runs.emplace(expected_events);
  // Also if a ring turns out to be damaged.
  const absl::Cleanup hand_off = [&] {
    std::ranges::sort(context_.breaks, {}, [](const auto& entry) { return entry.first; });
    for (const auto& [order, event] : std::exchange(context_.breaks, {})) {
      context_.image.sink().count(event);
      context_.runs->add(order, context_.image.complete_break(event));
    }
    recording.log().add_events(*std::exchange(context_.runs, std::nullopt));
  };
  for (RingReader& ring : rings_) {
    // Other rings have been read beyond a realloc that is under way here, so its outcome cannot wait for a later round.
    const uint64_t deadline = context_.now + kReallocPatience;
    while (ring.read_events(last_order, is_final || context_.now > deadline) == RingReader::Stop::undecided_call) {
      ring.release_space();
      usleep(kMicrosecondsBetweenLooks);
      ring.refresh();
      context_.now = recording.now();
    }
    ring.release_space();
  }
}

// False if it stopped short of the horizon.
bool RingCollector::merge(std::optional<uint64_t> horizon, bool is_final) {
  const auto is_later = [](const auto& a, const auto& b) { return a.first > b.first; };
  const auto enqueue = [&](RingReader& ring) {
    const auto order = ring.next_order();
    if (!order || !horizon || *order > *horizon) return;
    heap_.emplace_back(*order, &ring);
    std::push_heap(heap_.begin(), heap_.end(), is_later);
  };
  if (horizon) hand_off_backlog(*horizon, is_final);
  heap_.clear();
  for (RingReader& ring : rings_) ring.refresh();
  context_.now = context_.image.sink().recording().now();
  for (RingReader& ring : rings_) enqueue(ring);

  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), is_later);
    const auto [order, ring] = heap_.back();
    heap_.pop_back();
    const bool is_overdue =
        undecided_ && undecided_->first == order && context_.now - undecided_->second > kReallocPatience;
    const uint64_t events_before = context_.events;
    const uint64_t last = is_overdue ? order : heap_.empty() ? *horizon : heap_.front().first;
    if (ring->read_events(last, is_final || is_overdue) == RingReader::Stop::undecided_call) {
      const uint64_t stuck_at = ring->next_order().value_or(0);
      if (!undecided_ || undecided_->first != stuck_at) undecided_ = {stuck_at, context_.now};
      return false;
    }
    // Only a ring that is rewritten while it is read can fail to give the event that it showed.
    if (context_.events == events_before) throw RingDamaged();
    enqueue(*ring);
  }
  return true;
}

bool RingCollector::merge_guarded(std::optional<uint64_t> horizon, bool is_final) {
  bool is_complete = true;
  try {
    if (!has_given_up_) is_complete = merge(horizon, is_final);
  } catch (const RingDamaged&) {
    give_up("it has overwritten mprofiler's event buffer");
  }
  for (RingReader& ring : rings_) has_given_up_ ? ring.discard() : ring.release_space();
  context_.previous_round = context_.now;
  return is_complete;
}

void RingCollector::drain() {
  const uint64_t events_before = context_.events;
  // Read first, so that this round takes in all that the shim wrote before it stopped.
  const ring::FailedCall stopped_by = context_.header.stopped_by;
  if (merge_guarded(find_horizon(), false) && context_.types) context_.types->after_round();
  if (stopped_by && !has_given_up_) give_up(describe(stopped_by));
  // Makes each thread read the clock at its next call, in case that comes after a pause.
  if (context_.events != events_before) ++context_.header.epoch;
}

void RingCollector::catch_up() {
  const auto horizon = find_horizon();
  const uint64_t deadline = monotonic_nanoseconds() + 2 * kReallocPatience;
  while (!merge_guarded(horizon, monotonic_nanoseconds() > deadline)) usleep(kMicrosecondsBetweenLooks);
  ++context_.header.epoch;
}

bool RingCollector::has_unread_events() { return find_horizon().has_value(); }

void RingCollector::finish() {
  merge_guarded(find_horizon(), true);
  if (context_.types) context_.types->after_round();
  Recording& recording = context_.image.sink().recording();
  const pid_t pid = context_.image.pid();
  for (const RingReader& ring : rings_) context_.image.sink().totals().shared_writes += ring.shared_writes();
  if (const ring::FailedCall call = context_.header.stopped_by; call && !has_given_up_) give_up(describe(call));
  if (context_.header.has_short_stacks != 0) {
    recording.add_gap(fmt::format(
        "some stacks of process {} are cut short: a seccomp filter forbids futex, which the unwinder needs", pid));
  }
  if (const uint64_t count = context_.header.damaged_headers) {
    recording.add_notice(
        {fmt::format("process {} has overwritten the header of {} heap block{}, probably by writing "
                     "past the end of another; the requested size is used instead",
                     pid, count, count == 1 ? "" : "s")});
  }
  if (const uint64_t lost = std::min<uint64_t>(context_.header.lost_events, 1ULL << 48)) {
    recording.add_notice(
        {fmt::format("process {} could not record {} calls: the recording library ran out of memory or of thread slots",
                     pid, lost),
         lost});
  }
}

void RingCollector::serve_requests(const std::function<void(const RingRequest&)>& serve) {
  // By index: serving can add rings.
  for (size_t index = 0; index < rings_.size(); ++index) {  // NOLINT(modernize-loop-convert)
    if (!rings_[index].has_request()) continue;
    const RingRequest request = rings_[index].take_request();
    catch_up();
    serve(request);
    rings_[index].answer_request();
    context_.note_stall(request.since, context_.image.sink().recording().now());
  }
}

}  // namespace mprofiler::tracer
