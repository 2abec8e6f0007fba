// What a check demands, as gathered from budget files and the command line. Later settings replace earlier ones.
// Functions that take typed text throw Error.
#pragma once

#include "analyzer/analysis/measurement/measurement.h"

namespace mprofiler::analyzer::check {

struct Budget {
  Figure figure{};
  std::string site;  // a pattern; empty for the total
  double limit = 0;

  // "METRIC=LIMIT" or "METRIC@SITE=LIMIT".
  static Budget parse(std::string_view text);
  // "waste", or "waste@add_record".
  std::string name() const;
};

// A figure has regressed when it grew by more than both.
struct Tolerance {
  double share = 0;
  double amount = 0;

  double around(double baseline) const { return std::max(baseline * share, amount); }
};

class Rules {
 public:
  void read_file(const std::string& path);
  // KEY is at, from, to, compare, tolerance or alloc-fn, and means what that option means.
  void set(const std::string& key, const std::string& value);
  void add(const Budget& budget);

  const std::vector<Budget>& budgets() const { return budgets_; }
  // Which figures are held against a baseline.
  std::set<Figure> compared() const;
  // Whether the default left out RSS, because at this moment it depends on when the pages happened to be sampled.
  bool skips_rss() const { return wants_default() && !compared().contains(Figure::rss_anon); }
  Tolerance tolerance_of(Figure figure) const;

  View view;
  bool is_for_inspection = false;  // which has one moment, and no calls
  bool knows_shared = false;       // both runs measured shared memory
  bool knows_leaked = false;
  std::vector<std::string> wrappers, suppressions;

 private:
  struct PartialTolerance {
    std::optional<double> share, amount;
  };

  bool wants_default() const { return names_default_ || compared_.empty(); }
  void add_compared(const std::string& list);
  void set_tolerance(const std::string& text);

  std::vector<Budget> budgets_;
  std::set<Figure> compared_;
  bool names_default_ = false;
  std::map<Figure, PartialTolerance> own_tolerances_;
  double share_ = 0.1;
  // By Unit. Below these, a change is not worth a failed build.
  std::array<double, 4> amounts_ = {kMiB, 100, 10e6, 0.05};
};

}  // namespace mprofiler::analyzer::check
