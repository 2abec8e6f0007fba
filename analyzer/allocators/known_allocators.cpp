#include "analyzer/allocators/known_allocators.h"

namespace mprofiler::analyzer {

// Each is defined in its own folder, which nothing else includes.
const Allocator& glibc_allocator();
const Allocator& jemalloc_allocator();
const Allocator& mimalloc_allocator();
const Allocator& tcmalloc_allocator();

const std::vector<const Allocator*>& known_allocators() {
  static const std::vector kAllocators{&glibc_allocator(), &jemalloc_allocator(), &mimalloc_allocator(),
                                       &tcmalloc_allocator()};
  return kAllocators;
}

const Allocator& allocator_named(const std::string& name) {
  static const Allocator kUnknown;
  for (const Allocator* allocator : known_allocators()) {
    if (allocator->facts.name == name) return *allocator;
  }
  return kUnknown;
}

}  // namespace mprofiler::analyzer
