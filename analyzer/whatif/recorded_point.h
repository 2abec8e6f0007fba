// What the recording says of the places at which the worker reads its RSS.
#pragma once

#include "analyzer/replay/replayed_process.h"

namespace mprofiler::analyzer::whatif {

// Both sizes leave out the shim's own data.
struct RecordedPoint {
  uint64_t position = 0, time = 0;
  uint64_t rss_anon = 0;
  uint64_t outside_heap = 0;  // stacks, data and direct mappings: the same under every allocator
  uint64_t unexplained = 0;   // the part of that which belongs to nothing known
  bool at_sample = false, measured = false;
  uint64_t sample_time = 0;  // of the last residency sample
  bool sample_is_periodic = false;
};

// The addresses of the static data of an allocator that is a library of its own; otherwise empty.
Range allocator_data(const Trace& trace, ProcessId process);

RecordedPoint recorded_point(const ReplayedProcess& process, Range allocator_data, uint64_t position, uint64_t time);

// A periodic sample of a running program holds heap pages whose calls come later in the trace. They look unexplained,
// and would be added to every candidate. So only as much is kept as the next samples confirm.
void drop_unconfirmed(std::vector<RecordedPoint>& points);

// "/usr/lib/libjemalloc.so.2" gives "libjemalloc", whichever of the file's links it is.
std::string_view library_stem(std::string_view path);

}  // namespace mprofiler::analyzer::whatif
