#pragma once

#include <map>

#include "logformat/support/file.h"
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {

// Opens the regular files that a process has mapped, in whichever mount namespace it is.
class MappedFileOpener {
 public:
  // `id` is any live thread. The result is empty if the very file that is mapped cannot be opened.
  const Descriptor& open(pid_t id, const MapsLine& line);
  void close_all() { files_.clear(); }

 private:
  std::map<std::pair<uint64_t, std::string>, Descriptor> files_;  // by inode and name
};

}  // namespace mprofiler::tracer
