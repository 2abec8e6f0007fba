// Counters and probes, each with a runner.
#include "tracer/sources/probes/probes_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <deque>

#include "logformat/support/text.h"
#include "tracer/recording/recording.h"
#include "tracer/sources/probes/counter_probe.h"
#include "tracer/sources/probes/plugin_host.h"
#include "tracer/sources/probes/probe_choice.h"
#include "tracer/sources/probes/probe_runner.h"

namespace mprofiler::tracer {
namespace {

class ProbeSet final : public Source {
 public:
  ProbeSet(Recording& recording, ProbeChoice choice) : recording_(recording), choice_(std::move(choice)) {}

  void start(const std::vector<pid_t>& targets, bool before_exec) override {
    targets_ = {targets, before_exec, choice_.per_process};
    if (!choice_.counters.empty()) start_counters();
    for (const auto& [kind, is_asked_for] : choice_.probes) {
      runners_.emplace_back(recording_, kind.name, kind.make(targets_), is_asked_for);
    }
    watchdog_ = std::jthread(std::bind_front(&ProbeSet::watch, this));
  }

  void process_started(pid_t pid) override {
    if (std::ranges::find(targets_.roots, pid) == targets_.roots.end()) return;
    for (ProbeRunner& runner : runners_) runner.sample_at_once(pid);
  }

  void sample_now(pid_t pid) override {
    // A build has thousands of exits. After a burst, slow probes get one extra sample per interval.
    constexpr uint64_t kBurst = 64;
    const uint64_t ticks = recording_.now() / recording_.settings().interval;
    const bool may_request = requests_ < ticks + kBurst;
    if (may_request) requests_ = std::max(requests_, ticks) + 1;
    for (ProbeRunner& runner : runners_) {
      if (!runner.sample_at_once(pid) && may_request) runner.request_sample();
    }
  }

  void finish() override {
    watchdog_ = {};
    for (ProbeRunner& runner : runners_) runner.request_end();
    for (ProbeRunner& runner : runners_) runner.finish();
    runners_.clear();
  }

 private:
  void start_counters() {
    std::vector<CounterSpec> specs;
    specs.reserve(choice_.counters.size());
    for (const auto& chosen : choice_.counters) specs.push_back(chosen.item);
    auto probe = std::make_unique<CounterProbe>(specs, targets_);
    for (size_t index = 0; index < specs.size(); ++index) {
      const std::string& reason = probe->why_unavailable(index);
      if (reason.empty() || !choice_.counters[index].is_asked_for) continue;
      recording_.add_notice({printable(fmt::format("counter {} is unavailable: {}", specs[index].name, reason))});
    }
    runners_.emplace_back(recording_, kCounterSource, std::move(probe), true);
  }

  void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!pause.wait_for(lock, stop, std::chrono::milliseconds(500), [&] { return stop.stop_requested(); })) {
      for (ProbeRunner& runner : runners_) runner.report_stall();
    }
  }

  Recording& recording_;
  ProbeChoice choice_;
  ProbeTargets targets_;
  std::deque<ProbeRunner> runners_;  // fixed while the watchdog runs
  uint64_t requests_ = 0;
  std::jthread watchdog_;
};

std::optional<int> run_probe_options(const Arguments& arguments) {
  if (const auto plugin = arguments.text(kPluginHostOption)) {
    host_plugin(*plugin);
    return 0;
  }
  if (arguments.has("list-probes")) {
    std::fputs(probe_listing().c_str(), stdout);
    return 0;
  }
  choose_probes(arguments);
  return std::nullopt;
}

}  // namespace

SourceKind probes_source() {
  return {.add_options = add_probe_options,
          .make = [](const Arguments& arguments, Recording& recording) -> std::unique_ptr<Source> {
            ProbeChoice choice = choose_probes(arguments);
            const bool has_work = recording.settings().saves && !(choice.counters.empty() && choice.probes.empty());
            return has_work ? std::make_unique<ProbeSet>(recording, std::move(choice)) : nullptr;
          },
          .run_first = run_probe_options};
}

}  // namespace mprofiler::tracer
