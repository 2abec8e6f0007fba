#include "analyzer/whatif/comparison.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <future>

#include "analyzer/allocators/known_allocators.h"
#include "analyzer/whatif/caveats.h"
#include "analyzer/whatif/pools.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::whatif {
namespace {

void require_every_call(const Trace& trace, ProcessId process) {
  if (trace.quality().complete && !trace.why_no_replay(process)) return;
  throw Unsupported("a replay needs every call, but " +
                    trace.why_no_replay(process).value_or(trace.quality().cut_short ? "the trace was cut short"
                                                                                    : "the trace is incomplete"));
}

std::vector<Outcome> choose_candidates(Analysis& analysis, const Request& request) {
  std::vector<Outcome> outcomes;
  const auto add = [&](const Candidate& candidate) {
    const auto is_same = [&](const Outcome& other) { return other.candidate.name == candidate.name; };
    if (std::ranges::none_of(outcomes, is_same)) outcomes.push_back({.candidate = candidate});
  };
  const Allocator& recorded = analysis.allocator_of(request.moment.process);
  if (request.baseline || recorded.is_known()) {
    add(request.baseline ? *request.baseline : Candidate::parse(recorded.facts.name));
    outcomes.front().is_baseline = true;
  }
  const Candidate base =
      outcomes.empty() ? Candidate::parse(known_allocators().front()->facts.name) : outcomes.front().candidate;
  const auto add_pool = [&](const std::string& site) {
    Candidate pooled = base;
    pooled.name += (base.name.find(':') == std::string::npos ? ":pool=" : ",pool=") + printable(site);
    pooled.pools.push_back(site);
    add(pooled);
  };

  std::ranges::for_each(request.candidates, add);
  std::ranges::for_each(request.pools, add_pool);
  if (!request.adds_usual) return outcomes;
  const ProcessOverview& process = analysis.overview().processes[index_of(request.moment.process)];
  for (const std::string& name : usual_candidates(minus_or_zero(process.exit.time, process.start.time))) {
    add(Candidate::parse(name));
  }
  std::ranges::for_each(blamed_sites(analysis, request.moment), add_pool);
  return outcomes;
}

std::vector<std::string> pool_patterns(const std::vector<Outcome>& outcomes) {
  std::vector<std::string> patterns;
  for (const Outcome& outcome : outcomes) {
    for (const std::string& pattern : outcome.candidate.pools) {
      if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
    }
  }
  return patterns;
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

class Runner {
 public:
  Runner(Analysis& analysis, const Request& request, const Script& script, std::vector<std::string> patterns)
      : process_(analysis.trace().process(request.moment.process)),
        script_(script),
        patterns_(std::move(patterns)),
        keeps_pace_(request.keeps_pace) {
    constexpr uint64_t kMinute = 60'000'000'000, kTimePerCall = 20'000, kMostJobs = 4;
    const uint64_t recorded = std::ranges::max(script.points, {}, &RecordedPoint::rss_anon).rss_anon;
    const uint64_t room = available_memory() / 4 * 3;
    limits_.memory = request.memory_limit.value_or(std::min(room, 4 * std::min(recorded, room) + 1024 * kMiB));
    limits_.time =
        request.time_limit.value_or(kMinute + script.calls * kTimePerCall + (keeps_pace_ ? script.duration : 0));
    cpu_set_t cpus{};
    const uint64_t cpu_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : kMostJobs;
    const uint64_t by_memory = std::max<uint64_t>(room / std::max<uint64_t>(limits_.memory, 1), 1);
    jobs_ = request.jobs.value_or(std::min({cpu_count, by_memory, kMostJobs}));

    const WorkerResult idle = run_worker(idle_script(), {}, {}, {.time = kMinute});
    if (idle.status != Status::ok) throw Error(fmt::format("the replay worker {} {}", idle.problem, idle.output));
    worker_size_ = idle.readings.front().now;
  }

  void run_all(std::vector<Outcome>& outcomes) const {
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

 private:
  Job job_for(const Candidate& candidate) const {
    Job job{.trim_period = candidate.trim_period,
            .trims_at_moment = candidate.trims_at_moment,
            .keeps_pace = keeps_pace_,
            .needs_other_malloc = !candidate.allocator->facts.is_in_libc};
    for (const std::string& pool : candidate.pools) {
      job.pools |= uint64_t{1} << (std::ranges::find(patterns_, pool) - patterns_.begin());
    }
    return job;
  }

  void run(Outcome& outcome) const {
    const Candidate& candidate = outcome.candidate;
    const Environment recorded = candidate.allocator->recorded_settings(process_.allocator_settings).kept;
    outcome.environment = candidate.environment(recorded);
    outcome.depends_on_timers = candidate.depends_on_timers(recorded);
    const AllocatorFacts& facts = candidate.allocator->facts;
    const bool is_known = candidate.allocator->is_known();
    if (facts.is_in_libc) outcome.run = run_worker(script_, job_for(candidate), outcome.environment, limits_);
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

  static std::string describe_setting(const Outcome& outcome) {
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

  void add_figures(Outcome& outcome) const {
    const std::vector<RecordedPoint>& points = script_.points;
    for (size_t index = 0; index < points.size(); ++index) {
      const Reading& reading = outcome.run.readings[index];
      outcome.curve.push_back(minus_or_zero(reading.now, worker_size_) + points[index].outside_heap);
      outcome.peak_rss_anon = std::max(outcome.peak_rss_anon, outcome.curve.back());
      // What came before the first point is the history of a forked process's parent.
      if (index == 0) continue;
      const uint64_t outside = std::min(points[index - 1].outside_heap, points[index].outside_heap);
      outcome.peak_rss_anon = std::max(outcome.peak_rss_anon, minus_or_zero(reading.peak, worker_size_) + outside);
    }
    outcome.rss_anon = outcome.curve[script_.moment];
  }

  const logformat::Process& process_;
  const Script& script_;
  std::vector<std::string> patterns_;
  bool keeps_pace_;
  Limits limits_;
  size_t jobs_ = 1;
  uint64_t worker_size_ = 0;  // its own data and stack
};

Fidelity judge_fidelity(const Comparison& comparison, const Outcome& baseline) {
  Fidelity fidelity{.error = static_cast<int64_t>(baseline.rss_anon - comparison.recorded.rss_anon)};
  double total = 0;
  uint64_t previous = UINT64_MAX;
  for (size_t index = 0; index < comparison.points.size(); ++index) {
    const RecordedPoint& point = comparison.points[index];
    if (!point.measured || std::exchange(previous, point.sample_time) == point.sample_time) continue;
    total += std::abs(static_cast<double>(baseline.curve[index]) - static_cast<double>(point.rss_anon));
    ++fidelity.samples;
  }
  if (fidelity.samples != 0) fidelity.mean_error = to_count(total / static_cast<double>(fidelity.samples));
  return fidelity;
}

// Figures that differ by a few pages are a tie, which the baseline and then the simpler candidate win.
void rank(std::vector<Outcome>& outcomes) {
  constexpr uint64_t kTie = 64 * kKiB;
  for (auto place = outcomes.begin(); place != outcomes.end(); ++place) {
    const auto size = [](const Outcome& one) { return one.run.status == Status::ok ? one.rss_anon : UINT64_MAX; };
    const uint64_t least = size(*std::ranges::min_element(place, outcomes.end(), {}, size));
    const auto first =
        std::find_if(place, outcomes.end(), [&](const Outcome& one) { return size(one) - least < kTie; });
    std::rotate(place, first, first + 1);
  }
}

}  // namespace

const Outcome* Comparison::baseline() const {
  const auto found = std::ranges::find_if(outcomes, &Outcome::is_baseline);
  return found != outcomes.end() && found->run.status == Status::ok ? &*found : nullptr;
}

Comparison compare(Analysis& analysis, const Request& request) {
  require_every_call(analysis.trace(), request.moment.process);
  std::vector<Outcome> outcomes = choose_candidates(analysis, request);
  const std::vector<std::string> patterns = pool_patterns(outcomes);
  const Script script = compile_script(analysis, request.moment, pools_by_site(analysis, patterns));
  for (size_t pool = 0; pool < patterns.size(); ++pool) {
    const auto names_it = [&](const Candidate& one) { return std::ranges::count(one.pools, patterns[pool]) != 0; };
    const bool is_named =
        std::ranges::count(request.pools, patterns[pool]) != 0 || std::ranges::any_of(request.candidates, names_it);
    if (!is_named || (script.used_pools >> pool & 1) != 0) continue;
    throw Error(fmt::format("no site that allocates matches '{}'; `manalyze sites` lists them", patterns[pool]));
  }
  Runner(analysis, request, script, patterns).run_all(outcomes);
  rank(outcomes);

  Comparison comparison{.moment = request.moment,
                        .moment_name = analysis.name_of(request.moment),
                        .keeps_pace = request.keeps_pace,
                        .calls = script.calls,
                        .threads = script.threads + 1,
                        .duration = script.duration,
                        .points = script.points,
                        .recorded = script.points[script.moment],
                        .outcomes = std::move(outcomes)};
  if (const Outcome* baseline = comparison.baseline()) comparison.fidelity = judge_fidelity(comparison, *baseline);
  comparison.notes = caveats_of(comparison, analysis.trace(), script);
  return comparison;
}

}  // namespace mprofiler::analyzer::whatif
