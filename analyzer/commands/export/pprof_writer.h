// pprof's profile.proto, gzipped. It is fully symbolized, so readers need none of the program's files.
#pragma once

#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

struct PprofProfile {
  struct Column {
    std::string type, unit;
    std::vector<StackWeight> weights;
  };

  std::vector<Column> columns;  // at least one
  std::string default_type;
  std::string period_type, period_unit;
  uint64_t period = 1;
  uint64_t start = 0, duration = 0;  // on the trace's clock
  std::vector<std::string> comments;
  Stacks::Leaf leaf = Stacks::Leaf::caller_of_allocator;
};

// The path "-" is standard output. Throws Error.
void write_pprof(const PprofProfile& profile, const Trace& trace, const std::string& path);

}  // namespace mprofiler::analyzer
