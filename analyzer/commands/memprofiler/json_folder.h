// The folder of MemProfiler's files. It keeps a list of the files written into it, with their sizes and times, so that
// clearing it spares every other file, and one that was changed since. Failures throw Error.
#pragma once

#include "analyzer/render/json_writer.h"
#include "analyzer/trace/basics.h"

namespace mprofiler::analyzer {

class JsonFolder {
 public:
  // Creates the folder.
  JsonFolder(std::string path, bool compact);

  const std::string& path() const { return path_; }
  void clear();
  void write(const std::string& name, FunctionRef<void(JsonWriter&)> fill);
  uint64_t files_written() const { return files_written_; }

 private:
  std::optional<std::string> list_line(const std::string& name) const;

  std::string path_;
  bool compact_;
  uint64_t files_written_ = 0;
};

}  // namespace mprofiler::analyzer
