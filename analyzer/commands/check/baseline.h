// The baseline file, a released format that docs/ci.md describes. It holds nothing that differs between two equal
// runs: no time, pid, address, line number or folder. A reader refuses every key that it does not know, so a new key
// needs a new version, and each older version must stay readable.
#pragma once

#include "analyzer/analysis/measurement/measurement.h"

namespace mprofiler::analyzer::check {

// How a run was made and looked at: a check says where that differs from its baseline.
struct Conditions {
  View view;                                        // its pid is not saved
  std::vector<std::string> wrappers, suppressions;  // sorted
  std::string allocator;                            // "glibc 2.36"
};

struct Baseline {
  struct Entry {
    double total = 0;
    std::optional<SiteValues> sites;
  };

  Conditions conditions;
  std::map<Figure, Entry> figures;

  // Of each figure that is beyond doubt; with the largest sites of those in `with_sites`.
  static Baseline of(const Measurement& measurement, Conditions conditions, const std::set<Figure>& with_sites);
  // These throw Error. A failed save leaves the earlier file as it was.
  static Baseline load(const std::string& path);
  void save(const std::string& path) const;
};

// "heap", "mappings" or "pools".
const char* name_of(Scope::Source source);

}  // namespace mprofiler::analyzer::check
