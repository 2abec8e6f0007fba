// The folder of MemProfiler's files. It keeps a list of the files written into it, with their sizes and times, so that
// clearing it spares every other file, and one that was changed since. Failures throw Error.
#pragma once

#include <fmt/core.h>

#include <map>

#include "analyzer/layout/function_ref.h"
#include "analyzer/render/sink.h"

namespace mprofiler::analyzer {

// JSON, streamed. With `compact`, the spaces and line breaks of each pattern are dropped; the values keep theirs.
class JsonStream {
 public:
  JsonStream(Sink& out, bool compact) : out_(&out), compact_(compact) {}

  // `pattern` is a string literal.
  template <class... Values>
  void print(const char* pattern, const Values&... values) {
    print_values(pattern, fmt::make_format_args(values...));
  }
  // Starts an element of a list on a line of its own; `count` is how many came before.
  void next(uint64_t count) { print(count == 0 ? "\n  " : ",\n  "); }

 private:
  void print_values(const char* pattern, fmt::format_args values);

  Sink* out_;
  bool compact_;
  std::map<const char*, std::string> compact_patterns_;
};

class JsonFolder {
 public:
  // Creates the folder.
  JsonFolder(std::string path, bool compact);

  const std::string& path() const { return path_; }
  void clear();
  void write(const std::string& name, FunctionRef<void(JsonStream&)> fill);
  uint64_t files_written() const { return files_written_; }

 private:
  std::optional<std::string> list_line(const std::string& name) const;

  std::string path_;
  bool compact_;
  uint64_t files_written_ = 0;
};

}  // namespace mprofiler::analyzer
