// Counters and probes, each with a runner.
#include "tracer/sources/probes/probes_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>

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
  ~ProbeSet() override { ProbeSet::finish(); }

  void start(const std::vector<pid_t>& targets, bool before_exec) override {
    targets_ = {targets, before_exec, choice_.per_process};
    if (!choice_.counters.empty()) start_counters();
    for (const ProbeKind& kind : choice_.probes) {
      add_runner(kind.name, kind.make(targets_), kind.is_asked_for);
    }
    watchdog_ = std::jthread(std::bind_front(&ProbeSet::watch, this));
  }

  void process_started(pid_t pid) override {
    if (std::ranges::find(targets_.roots, pid) == targets_.roots.end()) return;
    for (const auto& runner : runners_) runner->sample_at_once(pid);
  }

  void sample_now(pid_t pid) override {
    // A build has thousands of exits. After a burst, slow probes get one extra sample per interval.
    constexpr uint64_t kBurst = 64;
    const uint64_t ticks = recording_.now() / recording_.settings().interval;
    const bool may_request = requests_ < ticks + kBurst;
    if (may_request) requests_ = std::max(requests_, ticks) + 1;
    for (const auto& runner : runners_) {
      if (!runner->sample_at_once(pid) && may_request) runner->request_sample();
    }
  }

  void finish() override {
    watchdog_ = {};
    for (const auto& runner : runners_) runner->request_end();
    for (const auto& runner : runners_) runner->finish();
    runners_.clear();
  }

 private:
  void add_runner(const std::string& name, std::unique_ptr<Probe> probe, bool is_asked_for) {
    const auto runner = std::make_shared<ProbeRunner>(recording_, name, std::move(probe), is_asked_for);
    runner->start();
    runners_.push_back(runner);
  }

  void start_counters() {
    auto probe = std::make_unique<CounterProbe>(choice_.counters, targets_);
    for (const CounterProbe::Counter& counter : probe->counters()) {
      const CounterSpec& spec = counter.spec;
      if (spec.unavailable.empty() || !spec.is_asked_for) continue;
      recording_.add_notice({printable(fmt::format("counter {} is unavailable: {}", spec.name, spec.unavailable))});
    }
    add_runner(kCounterSource, std::move(probe), true);
  }

  void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!pause.wait_for(lock, stop, std::chrono::milliseconds(500), [&] { return stop.stop_requested(); })) {
      for (const auto& runner : runners_) runner->report_stall();
    }
  }

  Recording& recording_;
  ProbeChoice choice_;
  ProbeTargets targets_;
  std::vector<std::shared_ptr<ProbeRunner>> runners_;  // fixed while the watchdog runs
  uint64_t requests_ = 0;
  std::jthread watchdog_;
};

SourceMaker choose_probe_set(const Arguments& arguments, const Settings& settings) {
  const ProbeChoice choice = choose_probes(arguments);
  if (!settings.saves || (choice.counters.empty() && choice.probes.empty())) return nullptr;
  return [choice](Recording& recording) { return std::make_unique<ProbeSet>(recording, choice); };
}

}  // namespace

SourceKind probes_source() { return {add_probe_options, choose_probe_set}; }

bool run_probe_command(const Arguments& arguments) {
  const auto plugin = arguments.text(kPluginHostOption);
  if (!plugin && !arguments.has("list-probes")) return false;
  if (plugin) host_plugin(*plugin);
  if (!plugin) std::fputs(probe_listing().c_str(), stdout);
  return true;
}

}  // namespace mprofiler::tracer
