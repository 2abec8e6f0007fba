#pragma once

#include "tracer/inspect/glibc/malloc_search.h"

namespace mprofiler::tracer::glibc {

class GlibcReader final : public HeapReader {
 public:
  explicit GlibcReader(FoundMalloc found) : HeapReader(std::move(found.identity)), malloc_(std::move(found.malloc)) {}

  void read(const InspectedProcess& process, ReadingBuilder& reading) const override;
  std::vector<AddressSpan> own_variables() const override {
    return {{malloc_.main_arena, malloc_.main_arena + Arena::fields_offset(malloc_.layout) + sizeof(Arena::Fields)}};
  }

 private:
  Malloc malloc_;
};

}  // namespace mprofiler::tracer::glibc
