#include "tracer/sources/perf/perf_event.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <charconv>
#include <system_error>

#include "logformat/support/text.h"

namespace mprofiler::tracer {

perf_event_attr event_attributes(uint32_t type, uint64_t config) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = type;
  attributes.config = config;
  return attributes;
}

Descriptor open_event(const perf_event_attr& attributes, pid_t tid, int cpu) {
  return Descriptor(static_cast<int>(syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

Descriptor open_event_as_permitted(perf_event_attr& attributes, pid_t tid, int cpu) {
  Descriptor event = open_event(attributes, tid, cpu);
  if (event || errno != EACCES || attributes.exclude_kernel || attributes.exclude_user) return event;
  perf_event_attr user_only = attributes;
  user_only.exclude_kernel = user_only.exclude_callchain_kernel = user_only.exclude_hv = 1;
  Descriptor second = open_event(user_only, tid, cpu);
  if (second) attributes = user_only;
  // Some units cannot tell the kernel from the user, which leaves the refusal as the cause.
  if (!second && errno == EINVAL) errno = EACCES;
  return second;
}

std::string why_event_failed(int error) {
  switch (error) {
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
      return "this machine has no such counter";
    case EACCES:
      return fmt::format("not permitted with kernel.perf_event_paranoid = {}; it needs root or CAP_PERFMON",
                         trim(read_file("/proc/sys/kernel/perf_event_paranoid").value_or("?")));
    case EPERM:
      return "perf_event_open is forbidden here; a container needs CAP_PERFMON";
    case ENOSYS:
      return "this kernel or sandbox has no perf_event_open";
    case EINVAL:
      return "this machine cannot count it in this way";
    case EMFILE:
      return "too many open files for this many threads; raise the limit with ulimit -n";
    case ESRCH:
      return "the process has ended";
    default:
      return std::generic_category().message(error);
  }
}

std::vector<int> parse_number_list(std::string_view text) {
  std::vector<int> numbers;
  const char* const end = text.data() + text.size();
  for (const char* next = text.data(); next < end; ++next) {
    uint16_t first = 0;
    const auto parsed = std::from_chars(next, end, first);
    if (parsed.ec != std::errc()) break;
    uint16_t last = first;
    next = parsed.ptr < end && *parsed.ptr == '-' ? std::from_chars(parsed.ptr + 1, end, last).ptr : parsed.ptr;
    for (int number = first; number <= last; ++number) numbers.push_back(number);
    if (next == end) break;
  }
  return numbers;
}

std::vector<int> online_cpus() {
  std::vector<int> cpus = parse_number_list(read_file("/sys/devices/system/cpu/online").value_or(""));
  return cpus.empty() ? parse_number_list(fmt::format("0-{}", sysconf(_SC_NPROCESSORS_ONLN) - 1)) : cpus;
}

}  // namespace mprofiler::tracer
