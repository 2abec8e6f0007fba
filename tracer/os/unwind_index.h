// Makes the .eh_frame_hdr that a linker leaves out of a static program: its unwind entries, sorted by address.
#pragma once

#include <string>

#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {

class UnwindIndex {
 public:
  explicit UnwindIndex(const ElfFile& elf);

  size_t bytes() const;
  // The section, if it is to lie at `address` of the file. That must be within 2 GiB of the code.
  std::string placed_at(uint64_t address) const;

 private:
  struct Item {
    uint64_t function, entry;
  };

  uint64_t entries_start_ = 0;
  std::vector<Item> items_;
};

}  // namespace mprofiler::tracer
