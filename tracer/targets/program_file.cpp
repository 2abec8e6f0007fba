#include "tracer/targets/program_file.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <sstream>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

std::string loaded_file(const std::string& path) {
  std::string start(256, '\0');
  if (pread(open_for_reading(path).get(), start.data(), start.size(), 0) < 2 || !start.starts_with("#!")) return path;
  std::string interpreter;
  std::istringstream(start.c_str() + 2) >> interpreter;
  return interpreter;
}

ring::Obstacle preload_obstacle(const std::string& path) {
  const std::string program = loaded_file(path);
  struct stat status {};
  if (stat(program.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return ring::Obstacle::none;
  if (getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0) {
    return ring::Obstacle::gains_privileges;
  }
  const Descriptor file = open_for_reading(program);
  return ring::find_obstacle(status, getuid(), getgid(), [&](uint64_t offset, void* bytes, size_t size) {
    return read_at(file, offset, bytes, size);
  });
}

}  // namespace mprofiler::tracer
