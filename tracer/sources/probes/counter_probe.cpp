#include "tracer/sources/probes/counter_probe.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>

#include "tracer/os/process_tree.h"
#include "tracer/sources/perf/perf_event.h"

namespace mprofiler::tracer {

CounterProbe::CounterProbe(std::vector<CounterSpec> specs, const ProbeTargets& targets) {
  // Threads are listed before any is opened: one that starts later inherits its counters, and must not count twice.
  std::vector<pid_t> threads;
  for (const pid_t pid : with_all_descendants(targets.roots)) {
    for (const pid_t tid : thread_ids_of(pid)) threads.push_back(tid);
  }
  if (targets.roots == std::vector{getpid()}) threads = targets.roots;
  for (CounterSpec& spec : specs) {
    Counter& counter = counters_.emplace_back(Counter{std::move(spec)});
    if (counter.spec.unavailable.empty()) open(counter, threads, targets.is_launched);
    if (!counter.spec.unavailable.empty()) counter.events.clear();
  }
}

void CounterProbe::open(Counter& counter, const std::vector<pid_t>& threads, bool before_exec) {
  CounterSpec& spec = counter.spec;
  int error = ESRCH;
  for (const CounterSpec::Part& part : spec.parts) {
    const bool is_per_thread = part.cpus.empty();
    perf_event_attr attributes = part.attributes;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.inherit = is_per_thread ? 1 : 0;
    attributes.disabled = attributes.enable_on_exec = is_per_thread && before_exec ? 1 : 0;
    for (const int place : is_per_thread ? threads : part.cpus) {
      Descriptor event = !is_per_thread        ? open_event(attributes, -1, place)
                         : spec.only_in_kernel ? open_event(attributes, place, -1)
                                               : open_event_as_permitted(attributes, place, -1);
      if (event) {
        counter.events.emplace_back(std::move(event), ScaledCount());
      } else if (errno == EACCES) {
        counter.lacks_processes = true;
        error = errno;
      } else if (errno != ESRCH) {
        spec.unavailable = why_event_failed(errno);
        return;
      }
    }
    // The clocks run on in the kernel whatever is excluded.
    counter.lacks_kernel |= attributes.exclude_kernel && !part.attributes.exclude_kernel && spec.unit != "ns";
  }
  if (counter.events.empty()) spec.unavailable = why_event_failed(error);
}

std::optional<Reading> CounterProbe::read(Counter& counter, bool is_last) {
  const CounterSpec& spec = counter.spec;
  Reading reading{{spec.name, spec.unit, Column::Kind::count}, std::nullopt, spec.unavailable};
  if (!spec.unavailable.empty()) return reading;

  double total = 0, enabled = 0, running = 0;
  for (auto& [event, count] : counter.events) {
    if (RawCount raw; ::read(event.get(), &raw, sizeof raw) == sizeof raw) count.update(raw);
    total += is_last ? count.final_total() : count.total();
    enabled += static_cast<double>(count.enabled());
    running += static_cast<double>(count.running());
  }
  if (running == 0 && !is_last) return std::nullopt;
  if (running == 0 && enabled > 0) {
    reading.remark = "the kernel never had a free hardware counter for it; count fewer events at once";
    return reading;
  }

  reading.value = spec.scale == 1 ? std::round(total) : total * spec.scale;
  const auto remark = [&](const std::string& text) { reading.remark += (reading.remark.empty() ? "" : "; ") + text; };
  if (counter.lacks_kernel) remark("user mode only");
  if (counter.lacks_processes) remark("processes of other users are not counted");
  if (running < enabled * 0.999) {
    remark(is_last ? fmt::format("scaled: counted {:.0f}% of the time", 100 * running / enabled) : "scaled");
  }
  return reading;
}

void CounterProbe::measure(ProbeSample& sample) {
  for (Counter& counter : counters_) {
    if (auto reading = read(counter, sample.is_last)) sample.readings.push_back(std::move(*reading));
  }
}

bool CounterProbe::is_quick() const {
  // Each read can take an interrupt of another CPU.
  constexpr size_t kMostEvents = 32;
  size_t events = 0;
  for (const Counter& counter : counters_) events += counter.events.size();
  return events <= kMostEvents;
}

}  // namespace mprofiler::tracer
