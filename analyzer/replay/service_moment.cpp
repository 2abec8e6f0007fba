#include "analyzer/replay/service_moment.h"

namespace mprofiler::analyzer {
namespace {

const ProcessShare* largest_with_layout(const ServiceMemory& memory, const Trace& trace) {
  const ProcessShare* largest = nullptr;
  for (const ProcessShare& share : memory.sample.processes) {
    if ((largest == nullptr || share.rss_anon > largest->rss_anon) && !trace.why_no_layout(share.process))
      largest = &share;
  }
  return largest;
}

}  // namespace

std::optional<Moment> moment_with_layout(Analysis& analysis, const Moment& moment) {
  const Trace& trace = analysis.trace();
  if (!trace.is_read(moment.process)) return moment;
  const Moment reading = analysis.nearest_layout(moment);
  const auto asked = service_memory_near(trace, moment), found = service_memory_near(trace, reading);
  if (!asked || !found) return reading;
  const uint64_t change = std::max(asked->total(), found->total()) - std::min(asked->total(), found->total());
  return change <= asked->total() / 10 + kMiB ? std::optional(reading) : std::nullopt;
}

std::optional<Moment> moment_of_larger_service(Analysis& analysis, const Moment& usual, Whose whose) {
  // Loading a few libraries changes less than this.
  constexpr uint64_t kMuchMore = 8 * kMiB;
  const Trace& trace = analysis.trace();
  if (trace.quality().inspected) return std::nullopt;
  const auto focus_in = [&](const ServiceMemory& memory) {
    const ProcessShare* own = memory.share_of(usual.process);
    return own != nullptr || whose != Whose::service ? own : largest_with_layout(memory, trace);
  };
  const auto outside = [&](const ServiceMemory& memory) {
    return minus_or_zero(memory.total(), focus_in(memory)->rss_anon);
  };
  const auto total_of = [&](const ServiceMemory& memory) {
    return focus_in(memory) != nullptr ? std::optional(memory.total()) : std::nullopt;
  };
  const auto largest = largest_service_memory(trace, total_of, true);
  if (!largest) return std::nullopt;
  const auto near = service_memory_near(trace, usual);
  const uint64_t waste = analysis.overview().processes[index_of(usual.process)].worst_waste;
  const bool shows_more = outside(*largest) > (near ? outside(*near) : 0) + std::max(kMuchMore, waste);
  // Where little of the memory is the process's heap, a moment at which all of it was measured is the better one.
  const bool shows_better = near && !near->measured && outside(*largest) > std::max(largest->total() / 2, kMuchMore) &&
                            waste < largest->total() / 10;
  if (!shows_more && !shows_better) return std::nullopt;
  // A mark brings a reading of its own process only.
  const ProcessId marked = largest->sample.process, focus = focus_in(*largest)->process;
  const bool takes_marked = whose == Whose::service && trace.is_read(focus) && trace.is_read(marked) &&
                            largest->sample.reason == logformat::Residency::Reason::mark &&
                            largest->share_of(marked) != nullptr;
  return moment_with_layout(analysis, largest->moment_of(takes_marked ? marked : focus, trace));
}

Moment fullest_moment(Analysis& analysis, std::optional<uint32_t> pid) {
  const ProcessId largest = analysis.largest_process(pid);
  const Moment fullest = analysis.overview().processes[index_of(largest)].fullest;
  return moment_of_larger_service(analysis, fullest, pid ? Whose::process : Whose::service).value_or(fullest);
}

}  // namespace mprofiler::analyzer
