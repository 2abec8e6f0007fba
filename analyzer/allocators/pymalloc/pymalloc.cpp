#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {
namespace {

class Pymalloc : public Allocator {
 public:
  using Allocator::Allocator;

  // It unmaps an arena as soon as that is empty, except for the last such one, and never returns a part of one.
  Purging purging(const Environment& /*settings*/) const override { return Purging::never; }
};

}  // namespace

const Allocator& pymalloc_allocator() {
  static const Pymalloc kAllocator({.name = "pymalloc", .is_modelled = true});
  return kAllocator;
}

}  // namespace mprofiler::analyzer
