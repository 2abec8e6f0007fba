#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/export/format.h"
#include "analyzer/render/flame_graph.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

std::string flame_title(const Export& job) {
  static constexpr const char* kTitles[] = {"Allocation calls", "Allocated bytes",       "Live bytes at the peak",
                                            "Unfreed bytes",    "Temporary allocations", "Waste",
                                            "Live bytes",       "Resident bytes",        "Leaked bytes",
                                            "CPU samples",      "Time off the CPU",      "Page faults"};
  const Metric metric = job.request.metric;
  std::string title = kTitles[static_cast<size_t>(metric)];
  const bool has_moment = is_of_moment(metric) && (metric < Metric::resident || job.request.has_moment);
  if (has_moment && !job.analysis.trace().quality().inspected) title += " at " + job.request.at.text();
  for (const char* option : {"mappings", "pools"}) {
    if (job.arguments.has(option)) title += fmt::format(", of {}", option);
  }
  for (const char* option : {"pid", "from", "to"}) {
    if (const auto value = job.arguments.text(option)) title += fmt::format(", {} {}", option, *value);
  }
  return title;
}

}  // namespace

void export_svg(const Export& job) {
  const Profile profile = build_profile_or_warn(job.analysis, job.request);
  const Trace& trace = job.analysis.trace();
  FlameGraph::Caption caption{flame_title(job), trace.quality().labels, profile.metric};
  if (!trace.start().command.empty()) caption.notes.insert(caption.notes.begin(), quote_command(trace.start().command));
  if (!profile.unknown.empty()) caption.notes.push_back("Left out, since " + profile.unknown);
  FlameGraph graph;
  graph.add(profile, FlameFrames(trace.stacks(), profile.metric));
  graph.write_svg(job.out, caption);
}

}  // namespace mprofiler::analyzer
