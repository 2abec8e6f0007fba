#include "analyzer/whatif/saved_result.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "logformat/support/file.h"

namespace mprofiler::analyzer::whatif {
namespace {

std::string result_path(const Trace& trace, const std::string& name) {
  return trace.output_folder() + '/' + name + ".json";
}

}  // namespace

std::string recording_id(const Trace& trace) {
  return fmt::format("{}-{}", trace.start().unix_time, trace.event_count());
}

// By renaming, so that a reader sees no half of it, and a link in its place is not followed.
void save_result(const Trace& trace, const std::string& name, const std::string& json) {
  const std::string path = result_path(trace, name);
  mkdir(trace.output_folder().c_str(), 0777);  // if this fails, so does the next step
  const std::string draft = fmt::format("{}.{}", path, getpid());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file && write_all(file.get(), json) && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  if (file) unlink(draft.c_str());
  errno = error;
  throw_errno("cannot write " + path);
}

std::string load_result(const Trace& trace, const std::string& name) {
  constexpr uint64_t kLargest = 16 * kMiB;
  const Descriptor file(open(result_path(trace, name).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || static_cast<uint64_t>(status.st_size) > kLargest) return "";
  std::string json(status.st_size, 0);
  const bool is_read = S_ISREG(status.st_mode) && read_at(file, 0, json.data(), json.size());
  return is_read && json.find('"' + recording_id(trace) + '"') != std::string::npos ? json : "";
}

}  // namespace mprofiler::analyzer::whatif
