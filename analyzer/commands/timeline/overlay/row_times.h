// Finds a table's time, and puts it on the recording's clock.
#pragma once

#include "analyzer/commands/timeline/overlay/data_table.h"
#include "analyzer/commands/timeline/overlay/overlay.h"

namespace mprofiler::analyzer {

struct RowTimes {
  std::vector<size_t> columns;               // two if the date and the time of day are apart
  std::vector<std::optional<double>> times;  // by row
  std::string reading;                       // how they were read: "Unix time in ms"
};

// Throws Error, also if no row falls into the recording.
RowTimes find_row_times(const DataTable& table, const OverlayOptions& options);

}  // namespace mprofiler::analyzer
