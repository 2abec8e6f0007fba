#include "analyzer/render/flame_frames.h"

#include <fmt/core.h>

#include <map>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {

FlameFrames::FlameFrames(const Stacks& stacks, Metric metric, const std::set<std::string>& rebuilt)
    : stacks_(&stacks), metric_(metric), numbers_(stacks.location_count()) {
  std::map<std::string, std::vector<uint32_t*>> uses;
  for (uint32_t id = 0; id < numbers_.size(); ++id) {
    const Location& location = stacks.location(LocationId{id});
    const std::string merged =
        location.is_bare_address() ? fmt::format("[{}]", base_name(location.module)) : location.function;
    uses[rebuilt.contains(location.module) ? merged : location.function].push_back(&numbers_[id].as_caller);
    uses[merged].push_back(&numbers_[id].as_interrupted);
  }
  for (const auto& [name, numbers] : uses) {
    for (uint32_t* number : numbers) *number = names_.size();
    names_.push_back(name);
  }
}

std::vector<uint32_t> FlameFrames::path_of(StackId stack) const {
  std::vector<uint32_t> path;
  // A CPU sample stops the program at any instruction, so each would make a frame of its own.
  bool seeks_interrupted = metric_ == Metric::cpu;
  for (const LocationId id : stacks_->expand(stack, Profile{metric_}.leaf())) {
    const Numbers& numbers = numbers_[index_of(id)];
    path.push_back(seeks_interrupted ? numbers.as_interrupted : numbers.as_caller);
    seeks_interrupted &= stacks_->location(id).in_kernel;
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace mprofiler::analyzer
