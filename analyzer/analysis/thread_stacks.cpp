#include "analyzer/analysis/thread_stacks.h"

namespace mprofiler::analyzer {
namespace {

// The C library keeps the stacks of threads that were joined for reuse, up to this much address space.
constexpr uint64_t kStackCache = 40 * kMiB;

// Whether each thread has ended, by the top page of its stack. The kernel joins adjacent mappings, so one may hold
// several stacks, and the tracer finds only the highest of those whose threads have ended.
std::map<uint64_t, bool> stack_tops_in(Range mapping, const ProcessPages& pages, const Origins& origins) {
  std::map<uint64_t, bool> tops(pages.has_ended_by_stack_top.lower_bound(mapping.start),
                                pages.has_ended_by_stack_top.lower_bound(mapping.end));
  if (tops.empty()) return {{mapping.end - page_size(), false}};
  if (!tops.rbegin()->second) return tops;
  const auto end = origins.threads.lower_bound(mapping.end);
  for (auto origin = origins.threads.lower_bound(mapping.start); origin != end; ++origin)
    tops.emplace(origin->first, true);
  return tops;
}

void add_stacks_in(Range mapping, const HeapLayout& heap, const ProcessPages& pages, std::vector<ThreadStack>& stacks) {
  for (const auto& [top, has_ended] : stack_tops_in(mapping, pages, *heap.origins)) {
    const bool is_highest = mapping.end - (top + page_size()) <= pages.most_above_descriptor;
    const uint64_t start = std::exchange(mapping.start, is_highest ? mapping.end : top + page_size());
    ThreadStack stack{.range = {start, mapping.start},
                      .state = has_ended ? ThreadStack::State::ended : ThreadStack::State::running};
    if (const auto found = heap.origins->threads.find(top); found != heap.origins->threads.end()) {
      const Origins::Thread& origin = found->second;
      if (origin.is_supplied && has_ended) continue;
      stack.creator = origin.creator;
      stack.is_size_known = origin.stack_size != 0;
      if (stack.is_size_known)
        stack.range.start = std::max(start, page_floor(minus_or_zero(stack.range.end, origin.stack_size)));
      if (origin.process != heap.process && has_ended) stack.state = ThreadStack::State::inherited;
    }
    stacks.push_back(stack);
  }
}

}  // namespace

std::vector<ThreadStack> find_thread_stacks(const HeapLayout& heap, const ProcessPages& pages) {
  std::vector<ThreadStack> stacks;
  for (const PageSample::Mapping& mapping : heap.sample->mappings) {
    if (mapping.type == logformat::Mapping::Type::stack) add_stacks_in(mapping.range, heap, pages, stacks);
  }
  uint64_t ended_space = 0;
  for (const ThreadStack& stack : stacks)
    ended_space += stack.state == ThreadStack::State::ended ? stack.range.size() : 0;
  for (ThreadStack& stack : stacks) {
    if (stack.state == ThreadStack::State::ended && ended_space > kStackCache)
      stack.state = ThreadStack::State::unjoined;
  }
  return stacks;
}

}  // namespace mprofiler::analyzer
