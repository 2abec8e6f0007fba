#include "analyzer/trace/python_sites.h"

#include <fnmatch.h>

#include <algorithm>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

// Code that `python -c` runs comes from a string. So does code that a library generates, but that has the library as
// its caller.
enum class PythonRank : uint8_t { none, standard, package, from_string, own };

bool path_is_like(const std::string& path, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(patterns, [&](const char* pattern) { return fnmatch(pattern, path.c_str(), 0) == 0; });
}

bool is_in_interpreter(const Location& location) {
  return path_is_like(location.module, {"*/python", "*/python3", "*/python3.*", "*/libpython3*"}) &&
         location.module.find("python", location.module.rfind('/')) != std::string::npos;
}

PythonRank rank_python_line(const Location& line) {
  const std::string& function = line.function;
  // Up to 3.11 a comprehension has a frame of its own. Its caller is the same statement, under a better name.
  if (function == "<listcomp>" || function == "<dictcomp>" || function == "<setcomp>") return PythonRank::standard;
  // Data classes and named tuples get their methods from a string.
  if (line.file == "<string>") return function.starts_with("__") ? PythonRank::standard : PythonRank::from_string;
  if (line.file.starts_with('<')) {
    return path_is_like(line.file, {"<stdin>*", "<*python-input-*"}) ? PythonRank::own : PythonRank::standard;
  }
  if (path_is_like(line.file, {"*/site-packages/*", "*/dist-packages/*"})) return PythonRank::package;
  if (path_is_like(line.file, {"*/lib/python3*/*", "*/lib64/python3*/*", "*/lib/python3*.zip/*"})) {
    return PythonRank::standard;
  }
  // Such a script only starts a program that is installed as a package.
  const bool is_launcher = function == "<module>" &&
                           ('/' + line.file).ends_with("/bin/" + std::string(base_name(line.file))) &&
                           !line.file.ends_with(".py");
  return is_launcher ? PythonRank::standard : PythonRank::own;
}

bool is_own_extension(const Location& line) {
  return !line.file.empty() && !line.in_allocator && !line.in_kernel && !is_in_interpreter(line) &&
         !path_is_like(line.module, {"*/lib/*", "*/lib64/*", "*-packages/*"}) &&
         !is_standard_library(line.function, line.file, line.module) &&
         !path_is_like(line.file, {"*/include/python3*"});
}

struct RankedLine {
  LocationId line = LocationId::unknown;
  PythonRank rank = PythonRank::none;
};

RankedLine best_line_of(FrameId frame, const Stacks& stacks, const std::vector<std::string>& wrappers) {
  for (const LocationId id : stacks.locations_of(frame)) {
    const Location& line = stacks.location(id);
    if (!line.is_python && !is_own_extension(line)) continue;
    const bool is_wrapper = std::ranges::any_of(
        wrappers, [&](const std::string& pattern) { return function_matches(pattern, line.function); });
    if (line.is_python) return {id, is_wrapper ? PythonRank::standard : rank_python_line(line)};
    if (!is_wrapper) return {id, PythonRank::own};
  }
  return {};
}

}  // namespace

std::vector<LocationId> find_python_sites(const Stacks& stacks, const std::vector<std::string>& wrappers) {
  const auto is_python = [](const logformat::Frame& frame) { return frame.type == logformat::Frame::Type::python; };
  if (std::ranges::none_of(stacks.frames(), is_python)) return {};
  std::vector<RankedLine> by_frame;
  by_frame.reserve(stacks.frames().size());
  for (uint32_t frame = 0; frame < stacks.frames().size(); ++frame) {
    by_frame.push_back(best_line_of(FrameId{frame}, stacks, wrappers));
  }
  std::vector<LocationId> sites(stacks.count());
  std::vector<PythonRank> ranks(stacks.count());
  for (uint32_t id = 1; id < stacks.count(); ++id) {
    const uint32_t frame = index_of(stacks.frame_of(StackId{id})), caller = index_of(stacks.caller_of(StackId{id}));
    RankedLine own = by_frame[frame];
    if (own.rank == PythonRank::from_string && ranks[caller] != PythonRank::none && ranks[caller] < own.rank) {
      own.rank = PythonRank::none;
    }
    const bool is_in_python = ranks[caller] != PythonRank::none || is_python(stacks.frames()[frame]);
    const bool wins = is_in_python && own.rank >= ranks[caller];
    sites[id] = wins ? own.line : sites[caller];
    ranks[id] = wins ? own.rank : ranks[caller];
  }
  return sites;
}

std::vector<LocationId> without_interpreter(std::vector<LocationId> leaf_first, const Stacks& stacks) {
  const auto outermost = std::find_if(leaf_first.rbegin(), leaf_first.rend(),
                                      [&](LocationId id) { return stacks.location(id).is_python; });
  if (outermost == leaf_first.rend()) return leaf_first;
  leaf_first.erase(outermost.base(), leaf_first.end());
  std::erase_if(leaf_first, [&](LocationId id) { return is_in_interpreter(stacks.location(id)); });
  return leaf_first;
}

}  // namespace mprofiler::analyzer
