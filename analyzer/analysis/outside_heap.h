// Finds the owners of one process's memory outside its heap.
#pragma once

#include "analyzer/analysis/finding_list.h"
#include "analyzer/analysis/runtimes.h"
#include "analyzer/analysis/thread_stacks.h"

namespace mprofiler::analyzer {

class OutsideHeap {
 public:
  using Take = FunctionRef<void(Finding)>;

  // All three must outlive this. `pages` is empty in a trace that has no such record.
  OutsideHeap(const Analysis& analysis, const HeapLayout& heap, const ProcessPages& pages,
              std::optional<Runtime> runtime)
      : analysis_(&analysis), stacks_(&analysis.stacks()), heap_(&heap), pages_(&pages), runtime_(std::move(runtime)) {}

  // Gives these anonymous pages to their owners, and returns how many bytes have none.
  uint64_t claim_anonymous(RangeSet rest, Take take) const;
  // Takes the modules' variables out of `rest`.
  void claim_static_data(RangeSet& rest, Take take) const;
  // Gives away the pages of files and of shared memory, whose totals are those of `share`.
  void claim_named(const ProcessShare& share, Take take) const;

 private:
  void claim_mapped_by_program(RangeSet& rest, Take take) const;
  void claim_stack(const ThreadStack& stack, RangeSet& rest, Take take) const;
  uint64_t claim_rest(const RangeSet& rest, Take take) const;
  void claim_named_mapping(const logformat::NamedMapping& mapping, StackId otherwise, double scale, Take take) const;
  bool is_mapped_by_runtime(StackId stack) const;

  const Analysis* analysis_;
  const Stacks* stacks_;
  const HeapLayout* heap_;
  const ProcessPages* pages_;
  std::optional<Runtime> runtime_;
};

}  // namespace mprofiler::analyzer
