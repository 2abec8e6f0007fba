// How an allocator takes and returns memory between two residency samples. The base class serves an allocator whose
// rules are not modelled: it returns memory only where a sample shows that it did.
#pragma once

#include "analyzer/allocators/interface/residency_estimate.h"
#include "analyzer/layout/archive.h"
#include "analyzer/layout/heap_layout.h"
#include "analyzer/trace/trace.h"

namespace mprofiler::analyzer {

// The state of a replayed process that a model may change.
struct ModelledHeap {
  BlockMap& blocks;
  ResidencyEstimate& pages;
};

class HeapModel {
 public:
  virtual ~HeapModel() = default;

  virtual std::unique_ptr<HeapModel> clone() const { return std::make_unique<HeapModel>(); }
  // For checkpoints.
  virtual void serialize(Archive& /*archive*/) {}

  // Before the block is added. `index` is the event's place in the trace.
  virtual void on_allocate(const Event& /*event*/, uint64_t /*index*/, ModelledHeap /*heap*/) {}
  // After the block was marked as freed. For realloc, only once it is known to have moved. `next` may be null.
  virtual void on_release(Block& freed, ThreadId thread, const PageSample* next, ModelledHeap heap);
  virtual void on_mapped_release(const Block& /*block*/, const Event& /*release*/) {}
  // For brk, trim, mallopt and thread_end.
  virtual void on_other_event(const Event& /*event*/, uint64_t /*index*/, ModelledHeap /*heap*/) {}
  // In the child, which has only the thread that forked.
  virtual void on_fork() {}
  // After the pages were set to those of the sample.
  virtual void on_sample(const PageSample& sample, ModelledHeap heap);
  // After on_sample, if the allocator's structures were read at the same moment.
  virtual void on_reading(const Reading& reading, const Trace& trace, ModelledHeap heap);

  // Whether a later sample still shows the memory of a block that starts in this page.
  virtual bool is_shown_by(const PageSample& later, uint64_t page) const { return later.mapping_at(page) != nullptr; }
  // Adds the regions of layout.space, ascending, and what else the allocator knows.
  virtual void describe(HeapLayout& layout) const;
};

}  // namespace mprofiler::analyzer
