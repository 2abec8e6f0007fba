#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/export/format.h"
#include "analyzer/render/flame_frames.h"

namespace mprofiler::analyzer {

// Stacks that differ only in their lines make one line. They are merged as lists of name numbers, which take a
// fraction of the memory that their text would.
void export_folded(const Export& job) {
  const Profile profile = build_profile_or_warn(job.analysis, job.request);
  const FlameFrames frames(job.analysis.stacks(), profile.metric);
  std::vector<std::string> names = frames.names();
  for (std::string& name : names) std::ranges::replace(name, ';', ':');
  std::map<std::vector<uint32_t>, uint64_t> weights;
  for (const StackWeight& entry : profile.stacks) weights[frames.path_of(entry.stack)] += entry.weight;

  job.out.write("");
  for (const auto& [path, weight] : weights) {
    const auto append_name = [&](std::string* line, uint32_t name) { *line += names[name]; };
    job.out.write(fmt::format("{} {}\n", absl::StrJoin(path, ";", append_name), weight));
  }
}

}  // namespace mprofiler::analyzer
