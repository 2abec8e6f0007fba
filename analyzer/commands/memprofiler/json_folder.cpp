#include "analyzer/commands/memprofiler/json_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "logformat/support/error.h"

namespace mprofiler::analyzer {
namespace {

constexpr const char* kFileList = "/.manalyze-files";

}  // namespace

JsonFolder::JsonFolder(std::string path, bool compact) : path_(std::move(path)), compact_(compact) {
  make_folder(path_, "; choose another folder with --output-dir");
}

// What the list says of a file as it is now.
std::optional<std::string> JsonFolder::list_line(const std::string& name) const {
  struct stat status {};
  if (name.find('/') != std::string::npos || !name.ends_with(".json")) return std::nullopt;
  if (lstat((path_ + '/' + name).c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return fmt::format("{} {} {}.{:09}", name, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void JsonFolder::clear() {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path_ + kFileList, ignored)) return;
  std::istringstream list(read_file(path_ + kFileList).value_or(""));
  for (std::string line; std::getline(list, line);) {
    const std::string name = line.substr(0, line.find(' '));
    const std::string path = path_ + '/' + name;
    if (list_line(name) == line && unlink(path.c_str()) != 0) throw_errno("cannot delete " + path);
  }
  unlink((path_ + kFileList).c_str());
}

void JsonFolder::write(const std::string& name, FunctionRef<void(JsonWriter&)> fill) {
  const std::string path = path_ + '/' + name;
  // The folder comes with the trace, so a link in it is replaced and never followed.
  unlink(path.c_str());
  Sink out(path);
  JsonWriter json(out, compact_);
  fill(json);
  out.flush();
  ++files_written_;

  const Descriptor list(
      open((path_ + kFileList).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666));
  if (!list || !write_all(list.get(), list_line(name).value_or("") + '\n'))
    throw_errno("cannot write " + path_ + kFileList);
}

}  // namespace mprofiler::analyzer
