// Two runs, or two phases of one, side by side.
#pragma once

#include "analyzer/analysis/measurement/measurement.h"

namespace mprofiler::analyzer {

struct Side {
  Analysis* analysis = nullptr;  // both sides may share one
  View view;
  Measurement measurement;
  std::set<std::string> rebuilt;  // the paths of its modules of which the other side has no such build
};

struct Difference {
  Side before, after;
  Figure figure{};                // that the sites are ranked by
  std::vector<SiteChange> sites;  // largest change first
};

// A side without a moment gets the end of its span, else one that suits both traces: the last mark that they share,
// else `worst` if either wastes much, else `peak`. Throws Unsupported if a side lacks a mark or the figure.
Difference take_difference(Side before, Side after, std::optional<Figure> figure);

}  // namespace mprofiler::analyzer
