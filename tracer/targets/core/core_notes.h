// What a core file says of its process, beside the memory.
#pragma once

#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer {

struct CoreNotes {
  struct FileMapping {
    AddressSpan span;
    uint64_t offset = 0;
    std::string path;  // ends in " (deleted)" if the file was gone by then
  };

  pid_t pid = 0;
  std::string name;       // as ps shows it
  std::string arguments;  // their first 80 bytes, joined by spaces
  int signal = 0;         // that ended the process
  pid_t signalled_tid = 0;
  std::vector<InspectedThread> threads;
  std::string auxiliary;  // as /proc/PID/auxv has it
  std::vector<FileMapping> files;
  bool is_from_gdb = false;

  // Adds the notes in this part of the file. False if some are damaged.
  bool add(const ElfFile& core, uint64_t offset, uint64_t size);

  // Where in `auxiliary` the entry of this type is, and its value; npos and 0 if there is none.
  size_t auxiliary_position(uint64_t type) const;
  uint64_t auxiliary_value(uint64_t type) const;
};

}  // namespace mprofiler::tracer
