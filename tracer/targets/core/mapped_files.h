// A core leaves out the pages that a process shared with its files, such as code and symbol tables. They are read from
// those files, once each is known to be the one that was mapped.
#pragma once

#include <map>

#include "tracer/targets/core/core_file.h"
#include "tracer/targets/core/core_paths.h"

namespace mprofiler::tracer {

struct MappedFile {
  uint64_t number = 0;  // stands in for its inode, so it is not 0
  std::vector<const CoreNotes::FileMapping*> mappings;
  std::vector<AddressSpan> code;  // where its executable segments are
  Descriptor file;                // empty if it is not needed, or not to be had
  uint64_t size = 0;
  std::string failure;  // why it is not to be had, to follow its path: "is missing" and the like

  // The file's bytes, and zeros beyond its end.
  bool read(uint64_t offset, char* bytes, size_t count) const;
};

class MappedFiles {
 public:
  // Throws Error if the executable or the sysroot of `paths` does not exist.
  MappedFiles(const CoreFile& core, const CorePaths& paths);

  // By the path in the core. Null if there is none.
  const MappedFile* find(const std::string& path) const;
  // Empty if the core does not say.
  const std::string& program_path() const { return program_path_; }

  // Whole sentences on the programs and libraries that are not to be had, and on those that could not be checked.
  const std::vector<std::string>& problems() const { return problems_; }
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  std::map<std::string, MappedFile> files_;
  std::string program_path_;
  std::vector<std::string> problems_, notices_;
};

constexpr std::string_view kDeletedSuffix = " (deleted)";

}  // namespace mprofiler::tracer
