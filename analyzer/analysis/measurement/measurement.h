// Reads figures off a trace, in total and by line. A figure that the trace cannot give, or only roughly, says why.
#pragma once

#include <set>

#include "analyzer/analysis/measurement/figure.h"
#include "analyzer/analysis/measurement/site_change.h"

namespace mprofiler::analyzer {

// Which part of a trace is looked at.
struct View {
  // Without it, each figure of a moment is its largest of three: with most waste, most live bytes and most RSS. The
  // ratios are then those of the first.
  std::optional<MomentSpec> at;
  std::optional<MomentSpec> from, to;
  Scope::Source source = Scope::Source::heap;
  std::optional<uint32_t> pid;
  bool is_at_a_default = false;  // `at` was chosen for the ledger, and does not hold for `leaked`
};

// Why a figure has no value, or is too rough for a verdict.
enum class Doubt : uint8_t {
  none,
  refused,
  size_limit,
  cut_short,
  lost_events,
  incomplete,
  sampled,
  sampled_calls,
  attached_late,
  interrupted,
  ended_before_exit,
  no_service_sample
};

struct MeasuredFigure {
  std::optional<double> value;
  Doubt doubt = Doubt::none;
  std::string refusal;  // the trace's own reason, if it refused
  std::string moment;   // as --at takes it; empty for a figure of a span
  bool between_samples = false, is_of_core = false;
  std::vector<LineValue> lines;    // for a ratio, those of the waste
  std::optional<Profile> profile;  // absent for pinned, retained and the ratios
};

using Measurement = std::map<Figure, MeasuredFigure>;

// Has an entry for each of `figures`. Throws Error for a bad view or trace, but never Unsupported.
Measurement measure(Analysis& analysis, const View& view, const std::set<Figure>& figures);

}  // namespace mprofiler::analyzer
