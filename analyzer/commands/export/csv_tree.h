// A folder of many CSV files that grow by turns, with few of them in memory and none held open.
#pragma once

#include <map>
#include <string>

namespace mprofiler::analyzer {

class CsvTree {
 public:
  explicit CsvTree(std::string root) : root_(std::move(root)) {}

  // `path` is below the root. The first row replaces an older file, and puts `heading` first. Throws Error.
  void add_row(const std::string& path, std::string_view heading, std::string_view row);
  // Must be called at the end. Throws Error.
  void flush();

  size_t file_count() const { return files_.size(); }

 private:
  struct File {
    std::string unwritten;
    bool exists = false;
  };

  std::string root_;
  std::map<std::string, File> files_;
  size_t unwritten_bytes_ = 0;
};

}  // namespace mprofiler::analyzer
