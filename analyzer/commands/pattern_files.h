// The files of --suppressions and --alloc-fn-file. All functions throw Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace mprofiler::analyzer {

// The pattern of a `leak:PATTERN` line; nothing for a line of another kind.
std::optional<std::string> leak_pattern(const std::string& line);

// The patterns of files of `leak:PATTERN` lines.
std::vector<std::string> read_suppressions(const std::vector<std::string>& paths);

// The patterns of files with one on each line.
std::vector<std::string> read_wrappers(const std::vector<std::string>& paths);

}  // namespace mprofiler::analyzer
