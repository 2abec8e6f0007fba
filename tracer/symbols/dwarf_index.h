// Functions, lines and inlined calls from DWARF. libdw's own scope search walks a whole unit for each address, so
// this indexes a unit when the first address falls into it.
#pragma once

#include <memory>

#include "logformat/log/records.h"
#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {

class DwarfIndex {
 public:
  // `file` must outlive it.
  explicit DwarfIndex(const ElfFile& file);
  ~DwarfIndex();

  // The innermost inlined function first. Empty if no unit covers `address`; a function's name can be empty.
  std::vector<logformat::SourceLocation> locate(uint64_t address);

 private:
  class Units;
  std::unique_ptr<Units> units_;
};

}  // namespace mprofiler::tracer
