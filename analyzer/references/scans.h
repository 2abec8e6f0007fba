// The moments at which a trace has references.
#pragma once

#include "analyzer/references/graph.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

struct Scan {
  uint32_t index = 0;  // of its References record
  Moment moment;
  logformat::Residency::Reason reason{};
  uint64_t bytes = 0;  // in use
};

inline bool has_references(const Trace& trace) { return trace.log().count(logformat::References::kKind) != 0; }

// In the order of the trace.
std::vector<Scan> all_scans(Analysis& analysis);
// Never empty: throws Unsupported, which says how to record them.
std::vector<Scan> scans_of(Analysis& analysis, ProcessId process);
[[noreturn]] void refuse_without_references(const Trace& trace);

// `scans` is not empty.
Scan nearest_scan(const std::vector<Scan>& scans, const Moment& moment);
// "mark:steady", "exit" or a time.
std::string name_of(const Scan& scan, Analysis& analysis);
bool is_at(const Scan& scan, const Moment& moment, Analysis& analysis);
// Whether the process did next to nothing between the two.
bool is_same_heap(const Scan& one, const Scan& other);

// Calls `visit(index, graph)` for each, in at most one pass for each process.
void visit_graphs(Analysis& analysis, const std::vector<Scan>& scans,
                  FunctionRef<void(size_t, const ReferenceGraph&)> visit);

}  // namespace mprofiler::analyzer
