#pragma once

#include "tracer/inspect/interface/heap_reader.h"
#include "tracer/inspect/tcmalloc/variables.h"

namespace mprofiler::tracer::gperftools {

class Reader final : public HeapReader {
 public:
  Reader(Identity given, const Variables& variables) : HeapReader(std::move(given)), variables_(variables) {}

  void read(const InspectedProcess& process, ReadingBuilder& reading) const override;

 private:
  Variables variables_;
};

}  // namespace mprofiler::tracer::gperftools
