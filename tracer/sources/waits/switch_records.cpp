#include "tracer/sources/waits/switch_records.h"

#include <cstring>
#include <ctime>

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

std::optional<Switch> next_switch(PerfRing& ring) {
  const std::string_view bytes = ring.front();
  if (bytes.empty()) return std::nullopt;
  perf_event_header header{};
  Switch change;
  std::memcpy(&header, bytes.data(), sizeof header);
  std::memcpy(&change.time, bytes.data() + bytes.size() - sizeof change.time, sizeof change.time);
  ring.pop();
  if (header.type != PERF_RECORD_SWITCH) {
    change.type = Switch::Type::lost;
  } else if ((header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0) {
    const bool was_preempted = (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
    change.type = was_preempted ? Switch::Type::preempted : Switch::Type::to_sleep;
  }
  return change;
}

}  // namespace mprofiler::tracer
