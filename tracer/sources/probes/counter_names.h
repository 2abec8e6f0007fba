// perf's names for events: generic ones ("cycles", "LLC-load-misses"), raw ones ("r01c2"), those of sysfs ("msr/tsc/",
// "cpu/event=0xd1,umask=0x20/", "uncore_imc/cas_count_read/") and tracepoints, with ":u" or ":k".
#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

namespace mprofiler::tracer {

struct CounterSpec {
  // One of the units that the name covers. Their counts add up.
  struct Part {
    perf_event_attr attributes;
    std::vector<int> cpus;  // if any, it counts for the whole machine and is opened on these
  };
  std::string name;
  std::string unit;
  double scale = 1;
  std::vector<Part> parts;
  std::string unavailable;      // if it is known without trying
  bool only_in_kernel = false;  // it reads 0 for a user who may not observe the kernel
  bool is_asked_for = false;    // by name, which makes a failure worth a message
};

constexpr const char* kEventSources = "/sys/bus/event_source/devices";

// Throws Error if no machine has such a name.
CounterSpec parse_counter(const std::string& name, const std::string& sources = kEventSources);

// At commas, except those between slashes.
std::vector<std::string> split_counter_list(const std::string& list);

// The generic names, and those of this machine's sysfs.
std::vector<std::string> known_counter_names();

}  // namespace mprofiler::tracer
