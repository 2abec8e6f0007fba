// Two runs, or two phases of one, side by side.
#pragma once

#include "analyzer/analysis/measurement/measurement.h"
#include "analyzer/render/sink.h"

namespace mprofiler::analyzer {

struct Side {
  Analysis* analysis = nullptr;  // both sides may share one
  View view;
  Measurement measurement;
  std::set<std::string> rebuilt;  // the paths of its modules of which the other side has no such build
};

struct HolderChange {
  std::string name;
  uint64_t before = 0, after = 0;  // retained bytes
  bool grows = false;
};

struct Difference {
  Side before, after;
  Figure figure{};                    // that the sites are ranked by
  std::vector<SiteChange> sites;      // largest change first
  std::vector<HolderChange> holders;  // likewise; empty unless both sides have references
};

// A side without a moment gets the end of its span, else one that suits both traces: the last mark that they share,
// else `worst` if either wastes much, else `peak`. Throws Unsupported if a side lacks a mark or the figure.
Difference take_difference(Side before, Side after, std::optional<Figure> figure);

// `top` limits the sites.
std::string difference_text(const Difference& difference, size_t top);
std::string difference_json(const Difference& difference, size_t top);
// The differential flame graph. Throws Error for a figure that has no stacks. The caller flushes.
void write_difference_svg(const Difference& difference, Sink& out);

}  // namespace mprofiler::analyzer
