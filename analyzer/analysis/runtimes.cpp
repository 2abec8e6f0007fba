#include "analyzer/analysis/runtimes.h"

#include <absl/strings/strip.h>
#include <fnmatch.h>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

// A program that only starts a runtime's library comes after that library.
constexpr std::pair<const char*, const char*> kRuntimeFiles[] = {
    {"libjvm.so", "JVM"},      {"libnode.so*", "V8"},  {"libv8*.so*", "V8"},  {"libruby*.so*", "Ruby"},
    {"libpython3*", "Python"}, {"node", "V8"},         {"nodejs", "V8"},      {"deno", "V8"},
    {"ruby", "Ruby"},          {"ruby[0-9]*", "Ruby"}, {"python3*", "Python"}};

}  // namespace

std::optional<Runtime> find_runtime(const Trace& trace, const ProcessShare& share, const ProcessPages& pages) {
  if (share.is_go) return Runtime{"Go", std::string(base_name(trace.process(share.process).executable))};
  std::vector<std::string> files;
  for (const logformat::NamedMapping& mapping : pages.mappings) {
    const std::string path(absl::StripSuffix(trace.stacks().mapping_name(mapping.name), " (deleted)"));
    files.emplace_back(base_name(path));
  }
  for (const auto& [pattern, name] : kRuntimeFiles) {
    for (const std::string& file : files) {
      if (fnmatch(pattern, file.c_str(), 0) == 0) return Runtime{name, file};
    }
  }
  return std::nullopt;
}

}  // namespace mprofiler::analyzer
