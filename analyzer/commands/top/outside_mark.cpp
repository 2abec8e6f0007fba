#include "analyzer/commands/top/outside_mark.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "logformat/support/file.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer::top {

std::string set_outside_mark(uint32_t pid, const std::string& name) {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("mprofiler");
  const std::string number = std::to_string(pid);
  const char* words[] = {program.c_str(), "--mark", name.c_str(), "-p", number.c_str(), nullptr};
  const Descriptor output(memfd_create("output", MFD_CLOEXEC));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&files, output.get(), stream);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &files, nullptr, const_cast<char**>(words), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    return fmt::format("No mark was set: cannot run {}: {}", printable(program),
                       std::generic_category().message(error));
  int status = 0;
  waitpid(child, &status, 0);
  if (status == 0) return fmt::format("Mark set; other commands take it as --at mark:{}", name);
  return "No mark was set: " + printable(trim(read_file(fmt::format("/proc/self/fd/{}", output.get())).value_or("")));
}

}  // namespace mprofiler::analyzer::top
