#include "tracer/targets/launch/find_program.h"

#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <system_error>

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

}  // namespace mprofiler::tracer
