// Which Python types the objects of each stack have, as far as the tracer has looked at some of them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "analyzer/trace/stacks.h"

namespace mprofiler::analyzer {

// Stands for the type of a block that is no object itself, such as the items of a list or the keys of a dict.
constexpr const char* kBufferType = "buffer";

class StackTypes {
 public:
  explicit StackTypes(const Stacks& stacks) : stacks_(&stacks) {}

  // Takes in the log's chunks from `since` on.
  void read_on(const logformat::LogReader& log, uint32_t since);

  // Splits `weight` among the types of the stack, and adds the parts to `sums`.
  void add_shares(StackId stack, double weight, std::map<std::string, double>& sums) const;

 private:
  const Stacks* stacks_;
  absl::flat_hash_map<StackId, std::map<std::string, uint64_t>> counts_;
};

}  // namespace mprofiler::analyzer
