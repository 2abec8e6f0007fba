#include "analyzer/trace/object_types.h"

#include "logformat/log/runtime_records.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {

void StackTypes::read_on(const logformat::LogReader& log, uint32_t since) {
  log.for_each<logformat::ObjectType>(
      [&](const logformat::ObjectType& seen) {
        ++counts_[seen.stack][seen.name.empty() ? kBufferType : printable(seen.name)];
      },
      since);
}

void StackTypes::add_shares(StackId stack, double weight, std::map<std::string, double>& sums) const {
  if (stack == StackId::none) return;
  const Location& leaf = stacks_->location(stacks_->locations_of(stacks_->frame_of(stack)).front());
  if (!leaf.python_type.empty()) sums[leaf.python_type] += weight;
  const auto counts = counts_.find(stack);
  if (counts == counts_.end()) return;
  uint64_t total = 0;
  for (const auto& [name, count] : counts->second) total += count;
  for (const auto& [name, count] : counts->second) {
    sums[name] += weight * static_cast<double>(count) / static_cast<double>(total);
  }
}

}  // namespace mprofiler::analyzer
