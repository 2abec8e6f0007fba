// The numbers that a check or a diff can be about: the ledger's lines, the ratios and the metrics of `sites`.
// Values are doubles, which hold every count of bytes that an address space can.
#pragma once

#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

enum class Figure : uint8_t {
  // Of one process at one moment.
  waste,
  rss_anon,
  live,
  overhead,
  pinned,
  retained,
  other,
  untouched,
  free_ratio,
  fragmentation_ratio,
  impact_score,
  live_bytes,  // requested, resident or not; the only one of these that needs no layout
  // Of all processes at one moment.
  total,
  shared,
  resident,
  // Of all processes over a span.
  peak,
  unfreed,
  bytes,
  calls,
  temporary,
  leaked,  // at one moment, or else of all processes at their ends
  cpu,
  off_cpu,
  faults
};

enum class Unit : uint8_t { bytes, count, time, ratio };

constexpr bool needs_layout(Figure figure) { return figure < Figure::live_bytes; }
constexpr bool is_of_moment(Figure figure) { return figure <= Figure::resident; }
constexpr bool is_of_service(Figure figure) { return figure >= Figure::total && figure <= Figure::resident; }
constexpr bool is_of_samples(Figure figure) { return figure >= Figure::cpu; }

std::vector<Figure> all_figures();
const char* name_of(Figure figure);
Unit unit_of(Figure figure);
// "bytes", "count", "ns" or "ratio".
const char* name_of(Unit unit);
// The metric whose profile gives the figure, or else one with its unit.
Metric metric_of(Figure figure);

}  // namespace mprofiler::analyzer
