// Moments that depend on the memory of all recorded processes together.
#pragma once

#include "analyzer/replay/analysis.h"
#include "analyzer/replay/service_memory.h"

namespace mprofiler::analyzer {

enum class Whose : uint8_t {
  service,
  process,
  process_alone,  // not compared with the process that it was forked from, so no page counts as copied
};

// Where the heap is known only at readings, the nearest one stands for a moment if the service was much the same there.
std::optional<Moment> moment_with_layout(Analysis& analysis, const Moment& moment);
// Where the memory of all processes was largest. Empty unless far more lies outside one process's anonymous memory
// there than at `usual`, which would hide that. With Whose::service, the result may be a moment of another process.
std::optional<Moment> moment_of_larger_service(Analysis& analysis, const Moment& usual, Whose whose);
// Where the largest process, or the largest with `pid`, had its largest RSS, unless the function above knows better.
Moment fullest_moment(Analysis& analysis, std::optional<uint32_t> pid);

}  // namespace mprofiler::analyzer
