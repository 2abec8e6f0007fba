#include "tracer/session/session.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "logformat/support/units.h"
#include "tracer/os/console.h"
#include "tracer/session/marks.h"

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kFirstFlush = 200'000'000, kFlushPeriod = 900'000'000;
constexpr uint64_t kProgressPeriod = 500'000'000;

// A process that is killed gets no last sample, but the kernel tells its parent how large it has been.
uint64_t peak_rss_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_maxrss * 1024;
}

}  // namespace

Session::Session(Recording& recording, Target& target, const InheritedState& inherited,
                 std::vector<std::unique_ptr<Source>> sources)
    : recording_(recording),
      target_(target),
      inherited_(inherited),
      sink_(recording),
      sources_(std::move(sources)),
      processes_(sink_, loop_, sources_),
      shim_listener_(loop_, recording, processes_),
      signal_watch_(loop_, inherited.signals(), [this] { read_signals(); }),
      next_flush_(kFirstFlush),
      next_progress_(2 * kProgressPeriod) {
  if (recording.settings().prints_stat && has_status_line()) {
    processes_.estimate_live_bytes();
  } else {
    next_progress_ = UINT64_MAX;
  }
}

std::vector<pid_t> Session::start() {
  roots_ = target_.prepare(*this);
  std::vector<pid_t> markable = target_.is_launched() ? std::vector<pid_t>() : roots_;
  markable.push_back(getpid());
  for (const pid_t root : markable) {
    try {
      mark_sockets_.push_back(listen_for_marks(
          loop_, root, [this](pid_t pid, const std::string& name) { return set_outside_mark(pid, name); }));
    } catch (const Error& error) {
      say(fmt::format("--mark cannot be used with this recording: {}", error.what()));
    }
  }
  for (const auto& source : sources_) source->start(roots_, target_.is_launched());
  target_.begin();
  return roots_;
}

void Session::read_signals() {
  signalfd_siginfo signal{};
  while (read(inherited_.signals().get(), &signal, sizeof signal) == sizeof signal) target_.on_signal(signal);
}

bool Session::set_outside_mark(pid_t pid, const std::string& name) {
  if (pid == getpid()) pid = roots_.front();
  if (!processes_.has(pid)) {
    if (recording_.settings().traces_allocations) return false;
    processes_.add_without_rings({.pid = static_cast<uint32_t>(pid)});
  }
  processes_.set_mark(pid, name, Occasion::outside_mark);
  // A script may analyse the trace right after it has set the mark.
  recording_.log().flush_and_wait();
  return true;
}

void Session::run_once(int timeout_milliseconds) {
  loop_.run_once(timeout_milliseconds);
  round_events_ = processes_.drain();
}

void Session::flush_when_due(uint64_t now) {
  logformat::LogWriter& log = recording_.log();
  const Settings& settings = recording_.settings();
  if (now >= next_flush_) {
    next_flush_ = now + kFlushPeriod;
    if (log.last_event_time() + kFirstFlush / 2 < now) log.add(logformat::Heartbeat{now});
    log.flush();
    if (settings.prints_save) say(fmt::format("saved {} events so far", format_count(log.event_count())));
  }
  if (sink_.is_full()) stop(EndReason::size_limit);
  if (log.failure()) stop(EndReason::interrupted);
}

void Session::show_progress(uint64_t now) {
  if (now < next_progress_) return;
  next_progress_ = now + kProgressPeriod;
  if (!has_status_line()) return;
  const ProcessTable::Usage usage = processes_.usage();
  std::string heap;
  if (recording_.settings().traces_allocations) {
    heap = fmt::format("{} events, live ~{}, RSS {}, ", format_count(recording_.log().event_count()),
                       format_size(usage.live_bytes), format_size(usage.rss_anon));
  }
  show_status(
      fmt::format("{} s, {}trace {}", now / 1'000'000'000, heap, format_size(recording_.log().bytes_written())));
}

Outcome Session::record() {
  // Reading right behind a writer would fight it for cache lines, so even a busy ring is left alone for a moment.
  constexpr int kBusyPause = 1, kIdlePause = 10;
  constexpr uint64_t kEventsWhenBehind = 100'000;
  const std::optional<uint64_t> duration = recording_.settings().duration;
  // An attach, or loading BPF programs, can take longer than a short duration.
  const uint64_t began = recording_.now();
  const bool is_sampled = recording_.settings().sample_bytes != 0;
  for (int pause = kBusyPause; !end_reason_;) {
    run_once(round_events_ > kEventsWhenBehind ? 0 : pause);
    pause = round_events_ > 0 && !is_sampled ? kBusyPause : std::min(pause + 1, kIdlePause);
    processes_.read_periodically();
    processes_.sample_periodically();
    const uint64_t now = recording_.now();
    flush_when_due(now);
    show_progress(now);
    if (target_.has_ended()) stop(EndReason::target_ended);
    if (duration && now - began >= *duration) stop(EndReason::duration);
  }
  return finish();
}

Outcome Session::finish() {
  logformat::LogWriter& log = recording_.log();
  mark_sockets_.clear();
  // What still runs gets the last sample that it would have had at its exit.
  if (end_reason_ != EndReason::target_ended) processes_.sample_all_at_end();
  target_.stop_recording();
  shim_listener_.close();
  processes_.end_all();
  const uint64_t end_time = recording_.now();
  for (const auto& source : sources_) source->finish();
  show_status("");
  for (const std::string& notice : recording_.generated_code().name_frames(recording_.log()))
    recording_.add_notice({notice});
  recording_.symbolizer().finish();

  // The end record vouches for all before it, so it goes last.
  log.flush();
  const logformat::RecordingEnd end{
      .time = end_time,
      .reason = *end_reason_,
      .exit_status = target_.exit_status(),
      .events = log.event_count(),
      .peak_rss = target_.is_launched() && end_reason_ == EndReason::target_ended ? peak_rss_of_children() : 0};
  log.add(end);
  log.close();
  return {end, sink_.totals(), recording_.lost_events(), log.bytes_written(), log.failure()};
}

}  // namespace mprofiler::tracer
