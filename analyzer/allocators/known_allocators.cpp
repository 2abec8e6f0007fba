#include "analyzer/allocators/known_allocators.h"

#include "analyzer/allocators/glibc/glibc.h"
#include "analyzer/allocators/jemalloc/jemalloc.h"
#include "analyzer/allocators/mimalloc/mimalloc.h"
#include "analyzer/allocators/tcmalloc/tcmalloc.h"

namespace mprofiler::analyzer {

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
