// Figures and their changes as text and JSON, for `check` and `diff`.
#pragma once

#include "analyzer/analysis/measurement/measurement.h"
#include "analyzer/render/json.h"

namespace mprofiler::analyzer {

std::string format_value(Unit unit, double value);
// Two different values read differently, in bytes or nanoseconds if they must.
std::pair<std::string, std::string> format_apart(Unit unit, double one, double other);
// "+1.5 MiB", or "0".
std::string format_change(Unit unit, double before, double after);
// "+12%", "x8.5" or "new"; empty if next to nothing changed.
std::string format_relative_change(double before, double after);

// "add_record (table.c:12, 40)", and perhaps ": pins_pages".
std::string describe(const SiteChange& site, bool with_cause);
// Empty if there is no doubt.
std::string doubt_text(const MeasuredFigure& reading, const Trace& trace);

// A whole number, unless it is a ratio; null if absent.
Json value_json(Unit unit, std::optional<double> value);
// {function, file, line, module, lines, before, after, change, cause, remedy}. Unless `compared`, before and change are
// null.
Json site_change_json(const SiteChange& site, Unit unit, bool compared);

}  // namespace mprofiler::analyzer
