#include "tracer/targets/launch/find_program.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <system_error>

#include "logformat/support/file.h"

namespace mprofiler::tracer {
namespace {

int exec_error(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  return S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0 ? 0 : EACCES;
}

std::string explain_exec_error(const std::string& command, int error_number, const std::string& program) {
  if (error_number == ENOENT && !program.empty()) {
    const std::string interpreter = loaded_file(program);
    return interpreter != program ? "its interpreter " + interpreter + " is missing" : "its loader is missing";
  }
  if (error_number == ENOENT && command.find('/') == std::string::npos) return "no such command in PATH";
  return std::generic_category().message(error_number);
}

}  // namespace

LaunchError::LaunchError(const std::string& command, int error_number, const std::string& program)
    : Error("cannot run '" + command + "': " + explain_exec_error(command, error_number, program)),
      exit_status_(error_number == ENOENT ? kNotFound : kCannotRun) {}

std::string find_program(const std::string& command) {
  if (command.find('/') != std::string::npos) {
    if (const int error = exec_error(command)) throw LaunchError(command, error);
    return command;
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "/bin:/usr/bin") + ':');
  int reason = ENOENT;
  for (std::string folder; !command.empty() && std::getline(folders, folder, ':');) {
    std::string candidate = (folder.empty() ? "." : folder) + '/' + command;
    const int error = exec_error(candidate);
    if (error == 0) return candidate;
    if (error == EACCES && access(candidate.c_str(), F_OK) == 0) reason = error;
  }
  throw LaunchError(command, reason);
}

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
