#include "tracer/inspect/process/mapped_file_opener.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

namespace mprofiler::tracer {
namespace {

// Opening a device can have effects, and opening a FIFO waits, so the file is looked at first.
Descriptor open_if_regular(const std::string& path, std::optional<uint64_t> inode) {
  const Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  if (fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode) || (inode && status.st_ino != *inode)) return {};
  return open_for_reading(fmt::format("/proc/self/fd/{}", place.get()));
}

}  // namespace

const Descriptor& MappedFileOpener::open(pid_t id, const MapsLine& line) {
  const auto [entry, is_new] = files_.try_emplace({line.inode, line.name});
  Descriptor& file = entry->second;
  if (!is_new) return file;
  // This one is closed to ordinary users.
  file = open_if_regular(proc_path(id, fmt::format("map_files/{:x}-{:x}", line.start, line.end)), std::nullopt);
  const std::string program = proc_path(id, "exe");
  if (!file && read_link(program) == line.name) file = open_if_regular(program, std::nullopt);
  // The name starts at the root of its mount namespace, or at our root if it has only called chroot.
  if (!file) file = open_if_regular(proc_path(id, "root") + line.name, line.inode);
  if (!file) file = open_if_regular(line.name, line.inode);
  return file;
}

}  // namespace mprofiler::tracer
