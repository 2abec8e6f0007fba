#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "logformat/support/file.h"

namespace mprofiler::analyzer {

// Buffered output to a file, or to standard output if the path is absent or "-". The file is created when the first
// bytes go out, so a command that fails early leaves an older one as it was. Failures throw Error.
class Sink {
 public:
  explicit Sink(std::optional<std::string> path = std::nullopt);

  void write(std::string_view bytes);
  // Must be called at the end; without a write before it, it does nothing.
  void flush();

  bool is_terminal() const;

 private:
  std::optional<std::string> path_;
  Descriptor file_;
  std::string buffer_;
  bool written_ = false;
};

// At once, to where a Sink with this path writes.
void print(std::string_view text, std::optional<std::string> path = std::nullopt);
// One line on standard error, after "manalyze: ".
void warn(std::string_view text);

// Makes the folder and those above it, where they are missing. Throws Error, with `advice` after the cause.
void make_folder(const std::string& path, const std::string& advice = "");

}  // namespace mprofiler::analyzer
