// The wait records of a trace. Every id in here, and in the intervals that it hands out, was checked, and all text is
// printable. Id 0 gives a blank record.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <set>

#include "analyzer/trace/trace.h"
#include "logformat/log/wait_records.h"

namespace mprofiler::analyzer {

using logformat::ResourceId;
using logformat::WaitProcessId;
using logformat::WaitResource;
using logformat::WaitRow;
using logformat::WaitThreadId;

bool has_waits(const Trace& trace);

class WaitTrace {
 public:
  // Throws Unsupported if the trace was recorded without --waits, and FormatError.
  explicit WaitTrace(const Trace& trace);

  const Trace& trace() const { return *trace_; }
  const logformat::WaitMethod& method() const { return method_; }

  std::span<const logformat::WaitProcess> processes() const { return std::span(processes_).subspan(1); }
  const logformat::WaitProcess& process(WaitProcessId id) const { return processes_[index_of(id)]; }
  const logformat::WaitThread& thread(WaitThreadId id) const { return threads_[index_of(id)]; }
  const logformat::WaitProcess& process_of(WaitThreadId id) const { return process(thread(id).process); }
  const WaitResource& resource(ResourceId id) const { return resources_[index_of(id)]; }

  // The processes at the other end, as seen from `own`.
  std::set<WaitProcessId> peers_of(ResourceId resource, WaitProcessId own) const;
  // None, unless the process was discovered.
  ResourceId discovered_through(WaitProcessId process) const;

  // Streams them, in the order of time. Throws FormatError.
  void for_each_interval(FunctionRef<void(const logformat::WaitInterval&)> visit) const;

 private:
  void check(const logformat::WaitInterval& interval) const;

  const Trace* trace_;
  logformat::WaitMethod method_;
  std::vector<logformat::WaitProcess> processes_;
  std::vector<logformat::WaitThread> threads_;
  std::vector<WaitResource> resources_;
  absl::flat_hash_map<ResourceId, std::set<WaitProcessId>> peers_;
  absl::flat_hash_map<WaitProcessId, ResourceId> discoveries_;
};

}  // namespace mprofiler::analyzer
