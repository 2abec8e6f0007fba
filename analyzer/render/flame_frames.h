// The frames of stacks as flame graphs merge them: by function. Where the function is unknown, a frame keeps its
// address if that means something, and otherwise becomes its module, as "[libz.so.1]".
#pragma once

#include <set>

#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

// By location. Functions that share a name get their module or file added, as in "xmalloc (cc1)".
std::vector<std::string> distinct_function_names(const Stacks& stacks);

class FlameFrames {
 public:
  // `rebuilt` are the paths of modules whose addresses cannot be compared with those of another trace.
  FlameFrames(const Stacks& stacks, Metric metric, const std::set<std::string>& rebuilt = {});

  // Ascending.
  const std::vector<std::string>& names() const { return names_; }
  // From the root, as indexes into names().
  std::vector<uint32_t> path_of(StackId stack) const;

 private:
  struct Numbers {
    uint32_t as_caller = 0, as_interrupted = 0;
  };

  const Stacks* stacks_;
  Metric metric_;
  std::vector<std::string> names_;
  std::vector<Numbers> numbers_;  // by location
};

}  // namespace mprofiler::analyzer
