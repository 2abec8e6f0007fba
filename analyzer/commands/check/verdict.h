// Holds a measurement against budgets and a baseline. Nothing passes unless it was measured beyond doubt.
#pragma once

#include "analyzer/commands/check/baseline.h"
#include "analyzer/commands/check/rules.h"

namespace mprofiler::analyzer::check {

// One figure against one limit.
struct Outcome {
  enum class Kind : uint8_t { baseline, budget };
  enum class Status : uint8_t { passed, improved, failed, unsupported };

  Kind kind{};
  Status status{};
  Budget budget;  // against a baseline, the limit is that plus the tolerance
  std::optional<double> value, baseline;
  std::string moment;
  std::string reason;  // why it is unsupported

  // If it failed, those that grew; if it improved, those that shrank. For a ratio, they are the sites of the waste.
  std::vector<SiteChange> sites;
  bool sites_compared = false;  // otherwise they are just the largest, and their `before` says nothing

  Unit unit() const { return unit_of(budget.figure); }
  Unit site_unit() const { return unit() == Unit::ratio ? Unit::bytes : unit(); }
};

struct Verdict {
  std::string title;
  std::vector<Outcome> outcomes;
  std::vector<std::string> notes;

  size_t count(Outcome::Status status) const;
  bool passed() const { return count(Outcome::Status::failed) + count(Outcome::Status::unsupported) == 0; }
  // Adds a sentence, unless it is there.
  void note(const std::string& sentence);
};

// Fills in a verdict. The arguments must outlive it; `baseline` may be null.
class Checker {
 public:
  Checker(const Analysis& analysis, const Measurement& measurement, const Baseline* baseline, size_t top_sites)
      : analysis_(analysis), measurement_(measurement), baseline_(baseline), top_sites_(top_sites) {}

  // Needs a baseline.
  void compare(Figure figure, Tolerance tolerance, Verdict& verdict) const;
  void limit(const Budget& budget, Verdict& verdict) const;

 private:
  Outcome begin(Outcome::Kind kind, const Budget& budget, Verdict& verdict) const;
  void name_sites(Outcome& outcome, const std::vector<LineValue>& lines, bool against_baseline) const;
  std::string why_site_is_unknown(const Budget& budget, Verdict& verdict) const;

  const Analysis& analysis_;
  const Measurement& measurement_;
  const Baseline* baseline_;
  size_t top_sites_;
};

// Notes each way in which the two runs are not alike.
void note_differences(const Conditions& baseline, const Conditions& now, Verdict& verdict);

// A verdict for people and for CI systems. In every format, names from the program stay text.
std::string verdict_text(const Verdict& verdict);
std::string verdict_markdown(const Verdict& verdict);
// One test case for each outcome: a failure if it failed, an error if it is unsupported.
std::string verdict_junit(const Verdict& verdict);
std::string verdict_json(const Verdict& verdict, const Quality& quality);

// One sentence with the metric and its values, or with the reason.
std::string outcome_sentence(const Outcome& outcome);

}  // namespace mprofiler::analyzer::check
