// Sites in a form that outlives their trace, and how they changed from one run to another.
//
// Across runs a site is a function and the name of its file. Addresses, line numbers, folders, parameter types and the
// compiler's clones of a function play no part, so the lines of one function count together.
#pragma once

#include <map>

#include "analyzer/analysis/blame.h"

namespace mprofiler::analyzer {

struct SiteName {
  std::string function;  // "[no symbol]" in stripped code
  std::string file;      // without line tables, that of the library; empty for the program itself

  static SiteName of(const Location& location);
  bool operator==(const SiteName&) const = default;
  bool operator<(const SiteName& other) const {
    return std::tie(function, file) < std::tie(other.function, other.file);
  }
};

// What one line of code adds to a figure.
struct LineValue {
  Location location;
  double value = 0;
  std::optional<Finding> finding;  // its largest waste, if the figure includes that
  bool address_lasts = false;      // both runs have this build of its module, so a site without a symbol needs none

  SiteName name() const;
};

// The sites of one figure, perhaps only the largest.
struct SiteValues {
  std::map<SiteName, double> values;
  double unlisted_at_most = 0;

  static SiteValues of(const std::vector<LineValue>& lines);
  SiteValues largest(size_t count) const;
};

struct SiteChange {
  SiteName name;
  double before = 0, after = 0;
  bool before_is_bound = false;  // the site was not listed: it had this much at most
  std::vector<LineValue> lines;  // largest first; of the later run if the site is in it

  double growth() const { return after - before; }
  // Of its largest line; may be null.
  const Finding* finding() const { return lines.empty() || !lines[0].finding ? nullptr : &*lines[0].finding; }
};

// Every site of either run, by the size of its change. One that is left over is matched by its function alone, if that
// is unambiguous: its file was renamed, or one build has no line tables. `lines_before` give the lines of sites that
// are gone.
std::vector<SiteChange> compare_sites(const SiteValues& before, const std::vector<LineValue>& after,
                                      const std::vector<LineValue>& lines_before = {});

}  // namespace mprofiler::analyzer
