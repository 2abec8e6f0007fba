// Finds the file that holds a module's debug information. A file of another build is never taken.
#pragma once

#include "logformat/log/records.h"
#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {

struct DebugSearch {
  std::vector<std::string> folders;  // before /usr/lib/debug
  bool uses_debuginfod = false;      // the servers in DEBUGINFOD_URLS
};

struct DebugSearchResult {
  std::optional<ElfFile> file;       // has debug information, or failing that a symbol table
  std::vector<std::string> refused;  // files with the right name and another build id
};

// `binary` is the module's own file, if it is at hand.
DebugSearchResult find_debug_file(const logformat::Module& module, const ElfFile* binary, const DebugSearch& search);

}  // namespace mprofiler::tracer
