#pragma once

#include "analyzer/layout/heap_layout.h"
#include "analyzer/replay/live_blocks.h"
#include "analyzer/replay/object_heap.h"

namespace mprofiler::analyzer {

// The whole layout that a reading gives of a process whose calls are known only in part, or not at all. Blocks that
// the trace knows, `known` and those of `clues`, lend it their stacks. The others have Call::none.
HeapLayout layout_of_reading(const Trace& trace, ProcessId process, const std::shared_ptr<const Reading>& reading,
                             const LiveBlocks& known, const StackClues& clues);

// The same for Python's objects.
ObjectLayout objects_of_reading(const Trace& trace, ProcessId process, const std::shared_ptr<const Reading>& objects,
                                const ObjectHeap& known);

}  // namespace mprofiler::analyzer
