// The report as one file of bounded size. Parts go in by importance until the room is used; the page sees which are
// missing, and says so.
#pragma once

#include "analyzer/render/report/page_data.h"

namespace mprofiler::analyzer {

// For PageData.
constexpr size_t kStacksInFile = 20'000;

struct ReportOptions {
  uint64_t max_size = 10'000'000;
  std::vector<Moment> chosen;  // get full detail; the page opens at the first
};

// Throws Error if not even the outline of the trace fits.
std::string report_html(const PageData& data, const ReportOptions& options);

}  // namespace mprofiler::analyzer
