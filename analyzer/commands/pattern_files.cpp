#include "analyzer/commands/pattern_files.h"

#include <fmt/core.h>

#include "analyzer/commands/text_file.h"
#include "logformat/support/error.h"

namespace mprofiler::analyzer {

std::optional<std::string> leak_pattern(const std::string& line) {
  const size_t colon = line.find(':');
  if (colon == std::string::npos || normalized_name(line.substr(0, colon)) != "leak") return std::nullopt;
  if (line.compare(colon, 2, "::") == 0) return std::nullopt;
  std::string pattern = unquoted(line.substr(colon + 1));
  if (pattern.empty()) throw Error("'leak:' has no pattern; name a function, a source file or a library after it");
  return pattern;
}

std::vector<std::string> read_suppressions(const std::vector<std::string>& paths) {
  std::vector<std::string> patterns;
  for (const std::string& path : paths) {
    for_each_setting_line(path, "the suppression file", [&](const std::string& line, size_t) {
      const auto pattern = leak_pattern(line);
      if (!pattern) throw Error(fmt::format("'{}' is not a suppression; write leak:PATTERN", line));
      patterns.push_back(*pattern);
    });
  }
  return patterns;
}

std::vector<std::string> read_wrappers(const std::vector<std::string>& paths) {
  std::vector<std::string> patterns;
  for (const std::string& path : paths) {
    for_each_setting_line(path, "the --alloc-fn file", [&](const std::string& line, size_t) {
      if (leak_pattern(line)) throw Error(fmt::format("'{}' belongs in a file for --suppressions", line));
      // Lines that were copied from a command line or a budget file would match nothing, without a word.
      const bool has_key = line.find('=') != std::string::npos && line.find("operator") == std::string::npos;
      if (line.starts_with('-') || has_key) {
        throw Error(fmt::format("'{}' is not a function name; write just one pattern on each line", line));
      }
      patterns.push_back(unquoted(line));
    });
  }
  return patterns;
}

}  // namespace mprofiler::analyzer
