// perf counters over all present and future threads and descendants of the targets, or over the machine.
#pragma once

#include "logformat/support/file.h"
#include "tracer/sources/probes/counter_names.h"
#include "tracer/sources/probes/probe.h"
#include "tracer/sources/probes/scaled_count.h"

namespace mprofiler::tracer {

class CounterProbe final : public Probe {
 public:
  struct Counter {
    CounterSpec spec;
    std::vector<std::pair<Descriptor, ScaledCount>> events;
    bool lacks_kernel = false, lacks_processes = false;
  };

  // Opens them at once, so that they cover a launched target from its exec.
  CounterProbe(std::vector<CounterSpec> specs, const ProbeTargets& targets);

  const std::vector<Counter>& counters() const { return counters_; }
  void measure(ProbeSample& sample) override;
  bool is_quick() const override;

 private:
  static void open(Counter& counter, const std::vector<pid_t>& threads, bool before_exec);
  static std::optional<Reading> read(Counter& counter, bool is_last);

  std::vector<Counter> counters_;
};

}  // namespace mprofiler::tracer
