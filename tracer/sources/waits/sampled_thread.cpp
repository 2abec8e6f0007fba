#include "tracer/sources/waits/sampled_thread.h"

#include <sstream>

#include "tracer/sources/perf/perf_event.h"

namespace mprofiler::tracer {

std::optional<PerfRing> record_switches(pid_t tid) {
  // Room for 2,048 sleeps between two looks.
  constexpr size_t kRingBytes = 64 << 10;
  perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.context_switch = attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.clockid = CLOCK_MONOTONIC;
  const Descriptor event = open_event(attributes, tid, -1);
  return event ? PerfRing::map(event, kRingBytes) : std::nullopt;
}

SampledThread::SampledThread(WaitContext& context, WatchedProcessPtr process, pid_t tid, const ThreadState& state,
                             bool uses_perf)
    : context_(context),
      process_(std::move(process)),
      tid_(tid),
      id_(context.processes.thread_of(*process_, tid, state.name)),
      switches_(uses_perf ? record_switches(tid) : std::nullopt),
      counters_(read_counters().value_or(Counters())),
      last_look_(context.now()) {
  const std::string io = read_task(process_->pid(), tid_, "io");
  read_bytes_ = keyed_number(io, "read_bytes").value_or(0);
  written_bytes_ = keyed_number(io, "write_bytes").value_or(0);
  if (!switches_) take_new_sleeps();
  // Read anew: only from here on do the switch records tell of a change.
  const auto present = read_thread_state(process_->pid(), tid);
  if (switches_ && present && present->is_asleep()) sleep_ = Sleep{last_look_, last_look_};
  if (!switches_ && present && !present->has_ended()) {
    context.wait_log.note_missing(
        "Some threads had no context-switch records from perf, so their counts are estimates.");
  }
}

std::optional<SampledThread::Counters> SampledThread::read_counters() const {
  const auto text = read_file(task_path(process_->pid(), tid_, "schedstat"));
  if (!text) return std::nullopt;
  Counters counters;
  std::istringstream(*text) >> counters.running >> counters.runnable >> counters.run_periods;
  return counters;
}

SampledThread::Counters SampledThread::log_counters(const Counters& counters) {
  // They start again where another thread takes over this id by exec.
  const auto growth = [&](uint64_t Counters::*member) {
    return std::max(counters.*member, counters_.*member) - counters_.*member;
  };
  const Counters change{growth(&Counters::running), growth(&Counters::runnable), growth(&Counters::run_periods)};
  counters_ = counters;
  logformat::ThreadTimes& times = context_.wait_log.times_of(id_);
  times.running += change.running;
  times.runnable += change.runnable;
  times.run_periods += change.run_periods;
  return change;
}

void SampledThread::log_transfers() {
  const std::string io = read_task(process_->pid(), tid_, "io");
  const auto take = [&](std::string_view key, uint64_t& logged) {
    const uint64_t sectors = (std::max(keyed_number(io, key).value_or(0), logged) - logged) / kSectorBytes;
    logged += sectors * kSectorBytes;
    return sectors;
  };
  const uint64_t read = take("read_bytes", read_bytes_), written = take("write_bytes", written_bytes_);
  if (read + written > 0) context_.wait_log.add_transfer({id_, context_.resources.of_disk(last_disk_), read, written});
}

std::optional<SampledThread::Sighting> SampledThread::sight(const ThreadState& state) {
  const auto reason = context_.resources.reasons().reason_of(process_->pid(), tid_, state);
  if (!reason) return std::nullopt;
  if (reason->file.type == WAIT_FILE_DISK) last_disk_ = reason->file.device;
  Sighting sighting{context_.resources.of_reason(process_, tid_, *reason, context_.now(), last_disk_), StackId::none,
                    reason->is_blocked, reason->is_io};
  if (reason->type != WAIT_CALL_EPOLL) {
    context_.resources.read_watch_list_if_due(sighting.resource);
    context_.resources.forget_watch_list(sighting.resource);
  }
  if (reason->has_call) sighting.stack = context_.processes.read_stack(*process_, reason->call);
  // If the thread ran meanwhile, the copy of its stack is worthless.
  if (switches_ ? !switches_->front().empty()
                : read_counters().value_or(Counters()).run_periods != counters_.run_periods) {
    sighting.stack = last_short_ && last_short_->resource == sighting.resource ? last_short_->stack : StackId::none;
  }
  return sighting;
}

uint64_t SampledThread::without_excess(uint64_t time) {
  const uint64_t excess = std::min<uint64_t>(std::max<int64_t>(excess_, 0), time);
  excess_ -= static_cast<int64_t>(excess);
  return time - excess;
}

void SampledThread::add_wait(const Sighting& sighting, WaitRow row) {
  row.thread = id_;
  row.resource = sighting.resource;
  row.stack = sighting.stack;
  context_.wait_log.add_wait(row, sighting.is_blocked, sighting.is_io);
}

void SampledThread::pay_pool(const Sighting& sighting) {
  add_wait(sighting, {.time = std::exchange(pool_time_, 0), .count = std::exchange(pool_count_, 0)});
}

void SampledThread::log_sleep(uint64_t time, bool unfinished) {
  Sleep& sleep = *sleep_;
  time = std::max(time, sleep.logged_until);
  add_wait(*sleep.sighting, {.began_earlier = sleep.is_partly_logged,
                             .unfinished = unfinished,
                             .time = without_excess(time - sleep.logged_until),
                             .count = sleep.is_partly_logged ? 0U : 1U});
  sleep.logged_until = time;
  sleep.is_partly_logged = true;
}

void SampledThread::end_sleep(uint64_t time) {
  if (!sleep_) return;
  const uint64_t length = std::max(time, sleep_->start) - sleep_->start;
  const bool is_long = static_cast<int64_t>(length) - excess_ >= static_cast<int64_t>(2 * period_);
  if (sleep_->sighting && (is_long || sleep_->is_partly_logged)) {
    log_sleep(time, false);
  } else {
    pool_time_ += without_excess(length);
    ++pool_count_;
    if (sleep_->sighting) pay_pool(*(last_short_ = sleep_->sighting));
  }
  sleep_.reset();
}

void SampledThread::follow_switches() {
  // A thread that switches faster than this reads must not keep it here.
  const uint64_t start = monotonic_nanoseconds();
  while (!switches_->front().empty()) {
    const PerfRecord record = decode_perf_record(switches_->front());
    switches_->pop();
    const uint64_t time = context_.time_of(record.time);
    const bool has_left = record.type == PERF_RECORD_SWITCH && (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
    const bool was_preempted = has_left && (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
    if (record.type != PERF_RECORD_SWITCH) {
      context_.wait_log.note_missing(
          "Some context-switch records were lost, so the times of the busiest threads are too low.");
    } else if (!has_left) {
      end_sleep(time);
      if (preempted_at_) excess_ -= static_cast<int64_t>(time - *preempted_at_);
    }
    sleep_ = has_left && !was_preempted ? std::optional(Sleep{time, time}) : std::nullopt;
    preempted_at_ = was_preempted ? std::optional(time) : std::nullopt;
    if (record.time > start) break;
  }
}

// Its run periods will not do, as they also count each time that it was preempted.
uint64_t SampledThread::take_new_sleeps() {
  const std::string status = read_task(process_->pid(), tid_, "status");
  const uint64_t sleeps = std::max(keyed_number(status, "voluntary_ctxt_switches").value_or(0), sleeps_);
  return sleeps - std::exchange(sleeps_, sleeps);
}

void SampledThread::look_without_switches(const ThreadState& state, const Counters& change) {
  const uint64_t now = context_.now();
  // The counters lag, so in one look they can grow by more than the time that has passed.
  excess_ += static_cast<int64_t>(change.running + change.runnable);
  pool_time_ = without_excess(pool_time_ + now - std::exchange(last_look_, now));
  if (change.run_periods == 0 && sleep_) return pay_pool(*sleep_->sighting);
  sleep_.reset();
  const auto sighting = sight(state);
  // After the sighting, so that the count includes the sleep that was seen.
  pool_count_ += take_new_sleeps();
  if (!sighting) return;
  if (!last_short_) pool_count_ = std::max<uint64_t>(pool_count_, 1);
  sleep_ = Sleep{.sighting = sighting};
  pay_pool(*(last_short_ = sighting));
}

bool SampledThread::look(uint64_t period) {
  period_ = period;
  if (switches_ && switches_->front().empty() && sleep_ && sleep_->sighting) return true;
  // The counters come first, so that the wait for a CPU is known when the sleep that it followed is logged.
  const auto counters = read_counters();
  const Counters change = counters ? log_counters(*counters) : Counters();
  if (switches_) {
    excess_ += static_cast<int64_t>(change.runnable);
    follow_switches();
  }
  const auto state = read_thread_state(process_->pid(), tid_);
  if (!state || state->has_ended()) return false;
  was_active_ = true;
  id_ = context_.processes.thread_of(*process_, tid_, state->name);
  if (!switches_) {
    look_without_switches(*state, change);
  } else if (sleep_ && !sleep_->sighting) {
    sleep_->sighting = sight(*state);
  }
  if (last_disk_ != 0) log_transfers();
  return true;
}

void SampledThread::settle(uint64_t time, bool is_last) {
  const uint64_t periods_kept = last_short_ ? 4 : 25;
  if (switches_ && sleep_ && sleep_->sighting) log_sleep(time, true);
  if (pool_time_ > (is_last ? 0 : periods_kept * period_)) {
    pay_pool(last_short_ ? *last_short_
                         : Sighting{context_.resources.named(Resources::Type::other, "waits too short to be seen")});
  }
  if (std::exchange(was_active_, false)) log_transfers();
}

}  // namespace mprofiler::tracer
