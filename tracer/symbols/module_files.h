// The files of the modules that traced processes have loaded. Each is held open from the moment it is first seen, so
// the program may delete or replace it.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "logformat/log/log_writer.h"
#include "logformat/log/records.h"
#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {

struct ModuleFile {
  logformat::ModuleId id{};
  logformat::Module record;
  Descriptor file;                         // empty if it could not be opened
  std::vector<ElfFile::Segment> segments;  // likewise
};

// Thread-safe. What it returns never changes, and lives as long as it does.
class ModuleFiles {
 public:
  explicit ModuleFiles(logformat::LogWriter& log) : log_(log) {}

  // `path` is the name to show. `file` may be empty.
  const ModuleFile& add(const std::string& path, Descriptor file);

 private:
  // Device, inode, size and modification time; or only the path, for a file that could not be opened.
  using Identity = std::tuple<uint64_t, uint64_t, int64_t, int64_t, std::string>;

  Descriptor guard_against_rewriting(const std::string& path, Descriptor file, uint64_t size);

  logformat::LogWriter& log_;
  std::mutex mutex_;
  std::map<Identity, ModuleFile> files_;
  std::vector<Descriptor> originals_;  // of copies: while a file is open, no other gets its inode
  uint64_t copied_bytes_ = 0;
};

}  // namespace mprofiler::tracer
