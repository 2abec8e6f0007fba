#include "analyzer/replay/service_memory.h"

#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

using logformat::FormatError;
using logformat::ServiceSample;
using SampleReason = logformat::Residency::Reason;

void check_service_sample(const ServiceSample& sample, const Trace& trace) {
  for (size_t place = 0; place < sample.processes.size(); ++place) {
    const ProcessShare& share = sample.processes[place];
    const bool ascends = place == 0 || sample.processes[place - 1].process < share.process;
    if (!ascends || index_of(share.process) >= trace.processes().size() || share.relative > place ||
        share.pages >= trace.log().count(logformat::ProcessPages::kKind) || share.sample > trace.samples().size()) {
      throw FormatError("a sample of the service names an unknown record");
    }
  }
}

RangeSet pages_in_runs(const std::vector<uint64_t>& runs) {
  RangeSet pages;
  uint64_t at = 0;
  for (size_t run = 0; run < runs.size(); ++run) {
    const uint64_t end = at + std::min(runs[run], (kAddressEnd - at) / page_size()) * page_size();
    if (run % 2 == 1) pages.add({at, end});
    at = end;
  }
  return pages;
}

}  // namespace

uint64_t ServiceMemory::sum(uint64_t ProcessShare::*figure) const {
  uint64_t bytes = 0;
  for (const ProcessShare& share : sample.processes) bytes += share.*figure;
  return bytes;
}

const ProcessShare* ServiceMemory::share_of(ProcessId process) const {
  const auto found = std::ranges::lower_bound(sample.processes, process, {}, &ProcessShare::process);
  return found != sample.processes.end() && found->process == process ? &*found : nullptr;
}

Moment ServiceMemory::moment_of(ProcessId process, const Trace& trace) const {
  const bool is_at_mark = std::ranges::count(trace.marks(), sample.position, &logformat::Mark::event_index) != 0;
  return {process, std::min(sample.position + (is_at_mark ? 1 : 0), trace.event_count()), sample.time};
}

std::optional<FilledCgroup> filled_cgroup(const ServiceMemory& memory) {
  // Room for a shell and an init process.
  constexpr uint64_t kFewOthers = 4 * kMiB;
  if (memory.sample.cgroups.empty()) return std::nullopt;
  const logformat::CgroupCharge& group = memory.sample.cgroups.front();
  const uint64_t anon = memory.sum(&ProcessShare::anon), profiler = memory.sum(&ProcessShare::profiler);
  const uint64_t others = minus_or_zero(group.anon, anon + group.tracer_anon);
  const bool holds_them = group.anon + kMiB >= anon - anon / 10;
  if (!holds_them || others > std::max(memory.resident() / 5, kFewOthers)) return std::nullopt;
  // The tracer maps the shim's rings too, so up to twice the shim's share is theirs.
  const uint64_t more_shared = minus_or_zero(group.shared, memory.sum(&ProcessShare::shared));
  const uint64_t rings = std::min(more_shared, 2 * profiler);
  return FilledCgroup{.path = printable(group.path),
                      .charge = group.charge,
                      .limit = group.limit,
                      .page_cache = minus_or_zero(group.files, memory.sum(&ProcessShare::file)),
                      .unmapped_shared = more_shared - rings,
                      .kernel = group.kernel,
                      .other_processes = others,
                      .profiler = group.tracer_anon + rings};
}

bool has_service_samples(const Trace& trace) { return trace.log().count(ServiceSample::kKind) != 0; }

void for_each_new_service_sample(const Trace& trace, uint32_t since, FunctionRef<void(ServiceMemory&)> visit) {
  const auto check_and_visit = [&](ServiceSample sample) {
    check_service_sample(sample, trace);
    ServiceMemory memory{.sample = std::move(sample)};
    if (!memory.sample.processes.empty()) visit(memory);
  };
  trace.log().for_each<ServiceSample>(check_and_visit, since);
}

void for_each_service_sample(const Trace& trace, FunctionRef<void(ServiceMemory&)> visit) {
  for_each_new_service_sample(trace, 0, [&](ServiceMemory& memory) {
    // A trace can be cut before the events that a sample follows.
    if (memory.sample.position <= trace.event_count()) visit(memory);
  });
}

// A large change brings about a sample, so the last one before a moment still holds, unless the next follows at once.
std::optional<ServiceMemory> service_memory_near(const Trace& trace, const Moment& moment) {
  constexpr uint64_t kAtOnce = 100'000'000;
  std::optional<ServiceMemory> before, after;
  for_each_service_sample(trace, [&](ServiceMemory& memory) {
    if (memory.share_of(moment.process) == nullptr || after) return;
    (memory.sample.position <= moment.position ? before : after) = std::move(memory);
  });
  if (before) {
    const ServiceSample& sample = before->sample;
    const bool is_its_exit = sample.reason == SampleReason::exit && sample.process == moment.process;
    const bool is_next_event = moment.position - sample.position <= 1 &&
                               (sample.reason != SampleReason::periodic || moment.time <= sample.time + kAtOnce);
    const bool is_its_end = !after && trace.closes_recording(minus_or_zero(moment.position, 1));
    if (is_its_exit || is_next_event || is_its_end) return before;
  }
  const uint64_t since = before ? minus_or_zero(moment.time, before->sample.time) : UINT64_MAX;
  const bool takes_next = after && (!before || after->sample.time < moment.time + std::min(since, kAtOnce));
  std::optional<ServiceMemory>& nearest = takes_next ? after : before;
  if (nearest) nearest->measured = trace.quality().inspected;
  return nearest;
}

std::optional<ServiceMemory> largest_service_memory(const Trace& trace,
                                                    FunctionRef<std::optional<uint64_t>(const ServiceMemory&)> figure,
                                                    bool prefers_mark) {
  std::optional<ServiceMemory> largest, largest_mark;
  uint64_t most = 0, most_at_mark = 0;
  for_each_service_sample(trace, [&](ServiceMemory& memory) {
    const std::optional<uint64_t> bytes = figure(memory);
    if (!bytes) return;
    if (memory.sample.reason == SampleReason::mark && *bytes >= most_at_mark) {
      largest_mark = memory;
      most_at_mark = *bytes;
    }
    if (*bytes < most) return;
    largest = std::move(memory);
    most = *bytes;
  });
  return prefers_mark && largest_mark && most_at_mark >= most - most / 50 ? largest_mark : largest;
}

ProcessPages ProcessPagesLoader::load(const ProcessShare& share) {
  const logformat::ProcessPages& record = cursor_.at(share.pages);
  ProcessPages pages{.shared = pages_in_runs(record.shared_runs),
                     .unused_huge = pages_in_runs(record.unused_huge_runs),
                     .advised_huge = pages_in_runs(record.advised_huge_runs)};
  // There thread-local storage follows the descriptor.
  if (trace_->start().processor == "AArch64") pages.most_above_descriptor = 32 * kKiB;
  uint64_t covered = 0;
  for (const logformat::NamedMapping& mapping : record.mappings) {
    if (mapping.name >= trace_->stacks().name_count()) throw FormatError("a mapping has an unknown name");
    if (mapping.start < covered || mapping.start >= mapping.end || mapping.end > logformat::limits::kAddressEnd)
      continue;
    covered = mapping.end;
    logformat::NamedMapping& kept = pages.mappings.emplace_back(mapping);
    kept.bytes = std::min(kept.bytes, kept.end - kept.start);
    kept.dirty = std::min(kept.dirty, kept.bytes);
    kept.locked = std::min(kept.locked, kept.bytes);
  }
  for (const uint64_t address : record.running_threads) pages.has_ended_by_stack_top[page_floor(address)] = false;
  for (const uint64_t address : record.ended_threads) pages.has_ended_by_stack_top[page_floor(address)] = true;
  return pages;
}

}  // namespace mprofiler::analyzer
