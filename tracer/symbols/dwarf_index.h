// Functions, lines and inlined calls from DWARF. libdw's own scope search walks a whole unit for each address, so
// this indexes a unit when the first address falls into it.
#pragma once

#include <memory>

#include "tracer/symbols/debug_search.h"

namespace mprofiler::tracer {

class DwarfIndex {
 public:
  // `file` and `problems` must outlive it. Throws Error with the reason if `file` cannot be read. If another file that
  // it refers to cannot, a sentence that says so is added to `problems`, now or when that file is needed.
  DwarfIndex(const ElfFile& file, DwarfOrigin origin, std::vector<std::string>& problems);
  ~DwarfIndex();

  // The innermost inlined function first. Empty if no unit covers `address`; a function's name can be empty.
  std::vector<logformat::SourceLocation> locate(uint64_t address);

 private:
  class Units;
  std::unique_ptr<Units> units_;
};

}  // namespace mprofiler::tracer
