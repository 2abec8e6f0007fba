#pragma once

#include "tracer/inspect/glibc/malloc_search.h"

namespace mprofiler::tracer::glibc {

class GlibcReader final : public HeapReader {
 public:
  explicit GlibcReader(FoundMalloc found) : HeapReader(std::move(found.identity)), malloc_(std::move(found.malloc)) {}

  void read(const InspectedProcess& process, ReadingBuilder& reading) const override;

 private:
  Malloc malloc_;
};

}  // namespace mprofiler::tracer::glibc
