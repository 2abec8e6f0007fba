// What the tracer can learn from outside about one allocator's own structures. An inspector only reads. Each method's
// default is the answer for an allocator whose structures are not known.
#pragma once

#include <functional>

#include "logformat/allocators/call.h"
#include "logformat/log/wait_records.h"
#include "tracer/inspect/interface/heap_reader.h"

namespace mprofiler::tracer {

// A function of the allocator's module, by name. Empty if there is none.
using FindFunction = std::function<AddressSpan(std::string_view)>;

class AllocatorInspector {
 public:
  struct Block {
    uint64_t usable = 0;
    logformat::Placement placement = logformat::Placement::unknown;
  };

  virtual ~AllocatorInspector() = default;

  // Looks for the allocator's structures. The process may be running meanwhile. Returns null if the allocator is not in
  // it, or has not been used yet. Throws Error, naming the version, if it is there but is not understood.
  virtual std::unique_ptr<HeapReader> find_heap(const InspectedProcess&) const { return nullptr; }

  // Of a block that is in use.
  virtual std::optional<Block> read_block(const ProcessMemory&, uint64_t /*address*/) const { return std::nullopt; }
  // Whether freeing the block changes how the allocator behaves from then on. Such a release is recorded with its
  // stack.
  virtual bool release_retunes(const ProcessMemory&, uint64_t /*address*/) const { return false; }
  // The function that passes an ending thread's cached blocks to free, although the program has freed them before.
  virtual AddressSpan find_thread_cleanup(const FindFunction&) const { return {}; }

  // If `futex` is a lock of the allocator's, these set its place and name, and return true. The first goes by the
  // address alone. The second is for a futex in a module's data, which has been named after its symbol or module.
  virtual bool name_lock_in_heap(const ProcessMemory&, logformat::WaitResource& /*futex*/) const { return false; }
  virtual bool name_lock_in_module(const ProcessMemory&, logformat::WaitResource& /*futex*/) const { return false; }
};

}  // namespace mprofiler::tracer
