#include "analyzer/analysis/measurement/figure.h"

namespace mprofiler::analyzer {
namespace {

struct FigureFacts {
  const char* name;
  Unit unit;
  Metric metric;
};

constexpr FigureFacts kFigureFacts[] = {
    {"waste", Unit::bytes, Metric::waste},        {"rss_anon", Unit::bytes, Metric::live},
    {"live", Unit::bytes, Metric::live},          {"overhead", Unit::bytes, Metric::live},
    {"pinned", Unit::bytes, Metric::waste},       {"retained", Unit::bytes, Metric::waste},
    {"other", Unit::bytes, Metric::live},         {"untouched", Unit::bytes, Metric::live},
    {"free_ratio", Unit::ratio, Metric::waste},   {"fragmentation_ratio", Unit::ratio, Metric::waste},
    {"impact_score", Unit::ratio, Metric::waste}, {"live_bytes", Unit::bytes, Metric::live},
    {"total", Unit::bytes, Metric::resident},     {"shared", Unit::bytes, Metric::resident},
    {"resident", Unit::bytes, Metric::resident},  {"peak", Unit::bytes, Metric::peak},
    {"unfreed", Unit::bytes, Metric::unfreed},    {"bytes", Unit::bytes, Metric::bytes},
    {"calls", Unit::count, Metric::calls},        {"temporary", Unit::count, Metric::temporary},
    {"leaked", Unit::bytes, Metric::leaked},      {"cpu", Unit::count, Metric::cpu},
    {"off-cpu", Unit::time, Metric::off_cpu},     {"faults", Unit::count, Metric::faults}};
static_assert(std::size(kFigureFacts) == static_cast<size_t>(Figure::faults) + 1);

}  // namespace

std::vector<Figure> all_figures() {
  std::vector<Figure> figures;
  figures.reserve(std::size(kFigureFacts));
  for (size_t index = 0; index < std::size(kFigureFacts); ++index) figures.push_back(static_cast<Figure>(index));
  return figures;
}

const char* name_of(Figure figure) { return kFigureFacts[static_cast<size_t>(figure)].name; }
Unit unit_of(Figure figure) { return kFigureFacts[static_cast<size_t>(figure)].unit; }
Metric metric_of(Figure figure) { return kFigureFacts[static_cast<size_t>(figure)].metric; }

const char* name_of(Unit unit) {
  constexpr const char* kNames[] = {"bytes", "count", "ns", "ratio"};
  return kNames[static_cast<size_t>(unit)];
}

}  // namespace mprofiler::analyzer
