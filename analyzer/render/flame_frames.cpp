#include "analyzer/render/flame_frames.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

// The modules that have a function of one name, or the files of one module that have.
class Homes {
 public:
  void add(const std::string& path) {
    if (!path.empty()) paths_by_name_[std::string(base_name(path))].insert(normal(path));
  }
  // The least that tells `path` from the others; empty if there are none.
  std::string label(const std::string& path) const {
    const auto found = paths_by_name_.find(std::string(base_name(path)));
    if (found == paths_by_name_.end()) return "";
    return found->second.size() > 1 ? normal(path) : paths_by_name_.size() > 1 ? found->first : "";
  }

 private:
  static std::string normal(const std::string& path) { return std::filesystem::path(path).lexically_normal(); }

  std::map<std::string, std::set<std::string>> paths_by_name_;
};

}  // namespace

std::vector<std::string> distinct_function_names(const Stacks& stacks) {
  std::map<std::string_view, Homes> modules;
  std::map<std::pair<std::string_view, std::string_view>, Homes> files;
  for (uint32_t id = 0; id < stacks.location_count(); ++id) {
    const Location& location = stacks.location(LocationId{id});
    modules[location.function].add(location.module);
    files[{location.function, location.module}].add(location.file);
  }
  std::vector<std::string> names;
  for (uint32_t id = 0; id < stacks.location_count(); ++id) {
    const Location& location = stacks.location(LocationId{id});
    const std::string module = modules[location.function].label(location.module);
    const std::string file = files[{location.function, location.module}].label(location.file);
    const std::string home = module.empty() ? file : file.empty() ? module : fmt::format("{}, {}", module, file);
    names.push_back(home.empty() ? location.function : fmt::format("{} ({})", location.function, home));
  }
  return names;
}

FlameFrames::FlameFrames(const Stacks& stacks, Metric metric, const std::set<std::string>& rebuilt)
    : stacks_(&stacks), metric_(metric), numbers_(stacks.location_count()) {
  const std::vector<std::string> functions = distinct_function_names(stacks);
  std::map<std::string, std::vector<uint32_t*>> uses;
  for (uint32_t id = 0; id < numbers_.size(); ++id) {
    const Location& location = stacks.location(LocationId{id});
    const std::string merged =
        location.is_bare_address() ? fmt::format("[{}]", base_name(location.module)) : functions[id];
    uses[rebuilt.contains(location.module) ? merged : functions[id]].push_back(&numbers_[id].as_caller);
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
