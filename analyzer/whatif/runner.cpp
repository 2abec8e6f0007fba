#include "analyzer/whatif/runner.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <future>

#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::whatif {
namespace {

std::string describe_setting(const Outcome& outcome) {
  const Candidate& candidate = outcome.candidate;
  std::string text;
  for (const auto& [name, value] : outcome.environment) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, quote_command({value}));
  }
  const auto add = [&](const std::string& change) { text += (text.empty() ? "" : "; ") + change; };
  if (candidate.trim_period != 0) add("call malloc_trim(0) every " + format_duration(candidate.trim_period));
  if (candidate.trims_at_moment) add("call malloc_trim(0) at that moment");
  for (const std::string& pool : candidate.pools) add(fmt::format("give {} a pool of its own", printable(pool)));
  return text;
}

}  // namespace

std::optional<std::string> why_not_replayable(const Trace& trace, ProcessId process) {
  if (trace.quality().inspected)
    return "an inspection holds one moment and no calls; launch the program under mprofiler";
  if (trace.quality().complete || trace.why_no_replay(process)) return trace.why_no_replay(process);
  return trace.quality().cut_short ? "the trace was cut short" : "the trace is incomplete";
}

uint64_t available_memory() {
  const std::string text = read_file("/proc/meminfo").value_or("");
  const std::string key = "MemAvailable:";
  const size_t at = text.find(key);
  uint64_t bytes = at == text.npos ? UINT64_MAX : std::strtoull(text.c_str() + at + key.size(), nullptr, 10) * kKiB;
  // A container sees its own limit here, and "max" if it has none.
  const uint64_t limit = std::strtoull(read_file("/sys/fs/cgroup/memory.max").value_or("").c_str(), nullptr, 10);
  return limit == 0 ? bytes : std::min(bytes, limit);
}

Runner::Runner(const logformat::Process& process, const Script& script, std::vector<std::string> pools,
               const RunOptions& options)
    : process_(process), script_(script), pools_(std::move(pools)), options_(options) {
  constexpr uint64_t kMinute = 60'000'000'000, kTimePerCall = 20'000, kMostJobs = 4;
  const uint64_t recorded = std::ranges::max(script.points, {}, &RecordedPoint::rss_anon).rss_anon;
  const uint64_t room = available_memory() / 4 * 3;
  limits_.memory = options.memory_limit.value_or(std::min(room, 4 * std::min(recorded, room) + 1024 * kMiB));
  limits_.time =
      options.time_limit.value_or(kMinute + script.calls * kTimePerCall + (options.keeps_pace ? script.duration : 0));
  cpu_set_t cpus{};
  const uint64_t cpu_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : kMostJobs;
  const uint64_t by_memory = std::max<uint64_t>(room / std::max<uint64_t>(limits_.memory, 1), 1);
  jobs_ = options.jobs.value_or(std::min({cpu_count, by_memory, kMostJobs}));

  const auto run_idle = [&](const std::optional<GlibcFolder>& glibc) {
    WorkerResult idle = run_worker(idle_script(), {}, {}, {.time = kMinute}, glibc);
    if (idle.status == Status::ok) return idle;
    throw Error(fmt::format("the replay worker{} {} {}", glibc ? ", run by " + printable(glibc->loader) + "," : "",
                            idle.problem, idle.output));
  };
  WorkerResult idle = run_idle({});
  worker_size_ = idle.readings.front().now;
  if (options.glibc) idle = run_idle(options.glibc);
  glibc_worker_size_ = idle.readings.front().now;
  libc_version_ = printable(idle.libc_version);
}

void Runner::run_all(std::span<Outcome> outcomes) const {
  const bool shows_progress = isatty(STDERR_FILENO) != 0;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = 0; (index = next++) < outcomes.size();) {
      if (shows_progress) {
        write_all(STDERR_FILENO, fmt::format("\rReplaying candidate {} of {}\033[K", index + 1, outcomes.size()));
      }
      run(outcomes[index]);
    }
  };
  std::vector<std::future<void>> jobs(std::min(jobs_, outcomes.size()));
  for (auto& job : jobs) job = std::async(std::launch::async, work);
  for (auto& job : jobs) job.wait();
  if (shows_progress) write_all(STDERR_FILENO, "\r\033[K");
  for (auto& job : jobs) job.get();
}

Job Runner::job_for(const Candidate& candidate) const {
  Job job{.trim_period = candidate.trim_period,
          .trims_at_moment = candidate.trims_at_moment,
          .ends_at_moment = options_.ends_at_moment,
          .keeps_pace = options_.keeps_pace,
          .needs_other_malloc = !candidate.allocator->facts.is_in_libc};
  for (const std::string& pool : candidate.pools) {
    job.pools |= uint64_t{1} << (std::ranges::find(pools_, pool) - pools_.begin());
  }
  return job;
}

void Runner::run(Outcome& outcome) const {
  const Candidate& candidate = outcome.candidate;
  const Environment recorded = candidate.allocator->recorded_settings(process_.allocator_settings).kept;
  outcome.environment = candidate.environment(recorded);
  outcome.depends_on_timers = candidate.depends_on_timers(recorded);
  const AllocatorFacts& facts = candidate.allocator->facts;
  const bool is_known = candidate.allocator->is_known();
  if (facts.is_in_libc) {
    outcome.run = run_worker(script_, job_for(candidate), outcome.environment, limits_, options_.glibc);
  }
  for (const std::string& library : is_known ? facts.libraries : std::vector{candidate.library}) {
    outcome.environment["LD_PRELOAD"] = library;
    outcome.run = run_worker(script_, job_for(candidate), outcome.environment, limits_);
    if (outcome.run.status != Status::not_installed) break;
  }
  if (outcome.run.status == Status::not_installed && is_known) {
    outcome.environment.erase("LD_PRELOAD");
    outcome.run.output.clear();
    outcome.run.problem = "is not installed; its Debian and Ubuntu package is " + facts.package;
  }
  outcome.setting = describe_setting(outcome);
  if (outcome.run.status == Status::ok) add_figures(outcome);
}

void Runner::add_figures(Outcome& outcome) const {
  const std::vector<RecordedPoint>& points = script_.points;
  const uint64_t worker_size = outcome.candidate.allocator->facts.is_in_libc ? glibc_worker_size_ : worker_size_;
  for (size_t index = 0; index < (options_.ends_at_moment ? script_.moment + 1 : points.size()); ++index) {
    const Reading& reading = outcome.run.readings[index];
    outcome.curve.push_back(minus_or_zero(reading.now, worker_size) + points[index].outside_heap);
    outcome.peak_rss_anon = std::max(outcome.peak_rss_anon, outcome.curve.back());
    // What came before the first point is the history of a forked process's parent.
    if (index == 0) continue;
    const uint64_t outside = std::min(points[index - 1].outside_heap, points[index].outside_heap);
    outcome.peak_rss_anon = std::max(outcome.peak_rss_anon, minus_or_zero(reading.peak, worker_size) + outside);
  }
  outcome.rss_anon = outcome.curve[script_.moment];
  outcome.after_purge = minus_or_zero(outcome.rss_anon, outcome.run.purged);
}

}  // namespace mprofiler::analyzer::whatif
