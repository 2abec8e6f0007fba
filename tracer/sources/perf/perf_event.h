// Opening perf events, and saying why the kernel refuses one.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

perf_event_attr event_attributes(uint32_t type, uint64_t config);

// `tid` -1 is every thread on `cpu`, and `cpu` -1 is every CPU. On failure the result is empty and errno says why.
Descriptor open_event(const perf_event_attr& attributes, pid_t tid, int cpu);

// The same, but if this user may not observe the kernel, it sets exclude_kernel in `attributes` and tries again.
Descriptor open_event_as_permitted(perf_event_attr& attributes, pid_t tid, int cpu);

// For an errno of open_event: the cause, and what to do about it.
std::string why_event_failed(int error);

// "0-3,8", as sysfs writes it.
std::vector<int> parse_number_list(std::string_view text);
std::vector<int> online_cpus();

}  // namespace mprofiler::tracer
