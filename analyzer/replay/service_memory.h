// The memory of all recorded processes together, from the samples that mprofiler takes of it.
#pragma once

#include "analyzer/layout/range_set.h"
#include "analyzer/replay/moment.h"
#include "analyzer/trace/trace.h"
#include "logformat/log/service_records.h"

namespace mprofiler::analyzer {

using logformat::ProcessShare;

struct ServiceMemory {
  logformat::ServiceSample sample;  // checked
  bool measured = true;             // it was taken at the moment that was asked for

  uint64_t sum(uint64_t ProcessShare::*figure) const;
  uint64_t resident() const { return sum(&ProcessShare::anon) + sum(&ProcessShare::shared) + sum(&ProcessShare::file); }
  uint64_t total() const { return resident() + sum(&ProcessShare::swap); }
  // Null if it did not run then.
  const ProcessShare* share_of(ProcessId process) const;
  // The moment at which the sample was taken, for a process in it.
  Moment moment_of(ProcessId process, const Trace& trace) const;
};

// A control group that holds these processes and little else. The parts are what its charge has beyond their memory.
struct FilledCgroup {
  std::string path;
  uint64_t charge = 0, limit = 0;
  uint64_t page_cache = 0, unmapped_shared = 0, kernel = 0, other_processes = 0, profiler = 0;
};

std::optional<FilledCgroup> filled_cgroup(const ServiceMemory& memory);

// These throw FormatError.
bool has_service_samples(const Trace& trace);
void for_each_service_sample(const Trace& trace, FunctionRef<void(ServiceMemory&)> visit);
// Those in the log's chunks from `since` on, also if their events are yet to be written.
void for_each_new_service_sample(const Trace& trace, uint32_t since, FunctionRef<void(ServiceMemory&)> visit);
// The sample that best shows a moment, among those that hold its process.
std::optional<ServiceMemory> service_memory_near(const Trace& trace, const Moment& moment);
// The sample with the largest figure or, with `prefers_mark`, a mark's that comes close. A sample whose figure is empty
// does not count.
std::optional<ServiceMemory> largest_service_memory(const Trace& trace,
                                                    FunctionRef<std::optional<uint64_t>(const ServiceMemory&)> figure,
                                                    bool prefers_mark);

// A ProcessPages record, checked.
struct ProcessPages {
  std::vector<logformat::NamedMapping> mappings;
  RangeSet shared, unused_huge, advised_huge;
  // How much of a stack's mapping may lie above the page of its thread's descriptor.
  uint64_t most_above_descriptor = 0;
  std::map<uint64_t, bool> has_ended_by_stack_top;  // the key is the top page
};

class ProcessPagesLoader {
 public:
  explicit ProcessPagesLoader(const Trace& trace) : trace_(&trace), cursor_(trace.log()) {}

  ProcessPages load(const ProcessShare& share);

 private:
  const Trace* trace_;
  logformat::RecordCursor<logformat::ProcessPages> cursor_;
};

}  // namespace mprofiler::analyzer
