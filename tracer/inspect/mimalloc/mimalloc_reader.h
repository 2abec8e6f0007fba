#pragma once

#include "tracer/inspect/interface/heap_reader.h"

namespace mprofiler::tracer::mimalloc {

class Reader final : public HeapReader {
 public:
  struct Variables {
    uint64_t main_heap = 0;
    uint64_t options = 0;  // 0 if they were not found
  };

  Reader(Identity given, Variables variables) : HeapReader(std::move(given)), variables_(variables) {}

  void read(const InspectedProcess& process, ReadingBuilder& reading) const override;

 private:
  Variables variables_;
};

}  // namespace mprofiler::tracer::mimalloc
