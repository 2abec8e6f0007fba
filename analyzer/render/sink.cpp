#include "analyzer/render/sink.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "logformat/support/error.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {

Sink::Sink(std::optional<std::string> path) : path_(path == "-" ? std::nullopt : std::move(path)) {}

void Sink::write(std::string_view bytes) {
  constexpr size_t kBufferBytes = 1 << 16;
  written_ = true;
  buffer_ += bytes;
  if (buffer_.size() >= kBufferBytes) flush();
}

void Sink::flush() {
  if (!written_) return;
  if (path_ && !file_) file_ = Descriptor(open(path_->c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if ((path_ && !file_) || !write_all(path_ ? file_.get() : STDOUT_FILENO, buffer_)) {
    throw_errno("cannot write " + printable(path_.value_or("to standard output")));
  }
  buffer_.clear();
}

bool Sink::is_terminal() const { return !path_ && isatty(STDOUT_FILENO) != 0; }

void print(std::string_view text, std::optional<std::string> path) {
  Sink out(std::move(path));
  out.write(text);
  out.flush();
}

void warn(std::string_view text) { write_all(STDERR_FILENO, "manalyze: " + printable(text) + "\n"); }

void make_folder(const std::string& path, const std::string& advice) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw Error("cannot create " + path + ": " + error.message() + advice);
}

}  // namespace mprofiler::analyzer
