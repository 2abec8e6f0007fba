// Language runtimes that keep their objects in a heap of their own, outside malloc's.
#pragma once

#include <optional>

#include "analyzer/replay/service_memory.h"

namespace mprofiler::analyzer {

struct Runtime {
  std::string name;    // "V8", "JVM", "Go", "Ruby" or "Python"
  std::string module;  // the name of the file that holds it, without a folder
};

std::optional<Runtime> find_runtime(const Trace& trace, const ProcessShare& share, const ProcessPages& pages);

}  // namespace mprofiler::analyzer
