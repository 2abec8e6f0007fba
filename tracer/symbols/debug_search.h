// Finds the files that hold a module's debug information. A file of another build is never taken.
#pragma once

#include "logformat/log/records.h"
#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {

struct DebugSearch {
  std::vector<std::string> folders;  // before /usr/lib/debug
  bool uses_debuginfod = false;      // the servers in DEBUGINFOD_URLS
};

// A file that has the right name, but cannot be used.
struct UnusableFile {
  std::string path, reason;

  std::string text() const { return "cannot use " + path + ": " + reason; }
};

// Empty if there is no file at `path`, or if it is not a readable ELF file. The latter is added to `unusable`.
std::optional<ElfFile> open_candidate(const std::string& path, std::vector<UnusableFile>& unusable);

struct DebugSearchResult {
  std::optional<ElfFile> file;       // has debug information, or failing that a symbol table
  std::string path;                  // of `file`
  std::vector<std::string> refused;  // files with the right name and another build id
  std::vector<UnusableFile> unreadable;
};

// `binary` is the module's own file, if it is at hand.
DebugSearchResult find_debug_file(const logformat::Module& module, const ElfFile* binary, const DebugSearch& search);

// Where a module's DWARF was found. The further files that it refers to are looked for from there.
struct DwarfOrigin {
  logformat::Module module;
  std::string path;  // the module's own, or its debug file's
  DebugSearch search;
};

// The file into which dwz moved what several debug files have in common. `link` is the contents of the section
// .gnu_debugaltlink. Throws Error, which names the file.
DebugSearchResult find_shared_debug_file(const DwarfOrigin& origin, std::string_view link);

// Where the module's .dwp file may be.
std::vector<std::string> package_paths(const DwarfOrigin& origin);
// Where a .dwo file may be. The first is where the compiler wrote it.
std::vector<std::string> split_object_paths(const DwarfOrigin& origin, const std::string& build_folder,
                                            const std::string& name);

}  // namespace mprofiler::tracer
