// A benchmark's own table of times and numbers, read as spreadsheets and scripts write it and put on a recording's
// clock. What is ambiguous is an Error that names the line and the option that settles it.
#pragma once

#include "analyzer/analysis/timeline/lane.h"
#include "analyzer/commands/timeline/overlay/cells.h"

namespace mprofiler::analyzer {

// Nanoseconds.
struct RecordingClock {
  uint64_t unix_time = 0, monotonic_time = 0, duration = 0;
};

struct OverlayOptions {
  RecordingClock recording;
  std::vector<std::string> columns;  // names, or numbers from 1; all if empty
  std::optional<std::string> time_column;
  std::optional<double> time_unit;  // in nanoseconds
  std::optional<char> decimal;
  std::optional<double> start;  // where the file's time 0 lies or, for dates, its first row
  double shift = 0;
};

struct Overlay {
  std::vector<Lane> lanes;
  std::vector<std::string> remarks;  // how the time was read, and what was left out
};

Overlay read_overlay(std::string_view bytes, const OverlayOptions& options);
// "-" is standard input.
Overlay read_overlay_file(const std::string& path, const OverlayOptions& options);

}  // namespace mprofiler::analyzer
