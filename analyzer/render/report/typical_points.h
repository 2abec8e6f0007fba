// Which moments a file should hold, so that a click anywhere on its timeline finds one that is much the same.
#pragma once

#include "analyzer/analysis/history.h"

namespace mprofiler::analyzer {

// The indexes of up to `most` points, the most useful first: the local peaks of live bytes and of RSS, and then points
// within the long stretches that look like neither of the held moments around them. `held` are positions.
std::vector<size_t> typical_points(const std::vector<HistoryPoint>& points, const std::vector<uint64_t>& held,
                                   size_t most);

}  // namespace mprofiler::analyzer
