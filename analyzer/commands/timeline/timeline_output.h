// A timeline as text and as JSON.
#pragma once

#include "analyzer/analysis/timeline/timeline.h"

namespace mprofiler::analyzer {

enum class LaneView {
  hidden,
  named,    // only its name
  brief,    // one line, or only its name if it is constant
  plotted,  // even if it is constant
};

struct TimelineLayout {
  std::vector<LaneView> views;  // by lane
  size_t width = 100, rows = 6;
  bool is_ascii = false;
  size_t top = 8;  // of each ranking
};

// Puts what limits a lane into words, in its `note` or `unavailable`.
void explain_limits(Lane& lane);

bool lane_changes(const Lane& lane, TimeSpan span);

std::string timeline_text(const Timeline& timeline, const TimelineLayout& layout);
// A line for each lane.
std::string timeline_listing(const Timeline& timeline, const TimelineLayout& layout);
std::string timeline_json(const Timeline& timeline, const TimelineLayout& layout, const Quality& quality);

}  // namespace mprofiler::analyzer
