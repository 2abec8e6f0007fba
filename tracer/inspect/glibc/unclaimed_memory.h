#pragma once

#include <map>

#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer::glibc {

// The anonymous memory for which no use is known yet. malloc keeps no list of what it maps, so that is looked for here.
class UnclaimedMemory {
 public:
  explicit UnclaimedMemory(const InspectedProcess& process);

  void claim(AddressSpan span);
  // The end of the unclaimed memory that `address` lies in, across neighbouring mappings; 0 if it lies in none.
  uint64_t end_from(uint64_t address) const;
  // Whole pages, ascending.
  std::vector<AddressSpan> written_parts() const;

 private:
  const InspectedProcess& process_;
  std::map<uint64_t, uint64_t> starts_by_end_;
};

}  // namespace mprofiler::tracer::glibc
