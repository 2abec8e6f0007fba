// Follows the program into the programs that it runs, whatever it does to their environment.
// These hooks run in vfork children, so they build the environment on their own stack.
#include "preload/hooks/process_hooks.h"

#include <alloca.h>
#include <fcntl.h>

#include <climits>
#include <cstdarg>

#include "preload/core/environment.h"
#include "preload/hooks/intercept.h"
#include "preload/hooks/lifecycle.h"
#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

bool follows_exec() { return inherited.has_connected && is_tracer_listening(*inherited.session); }

// Under a filter, the next program's shim must be told of it or be left out, even when the recording is over.
bool adapts_environment() {
  start_shim();
  update_forbidden_calls();
  return !program.was_attached && (follows_exec() || forbidden_calls() != 0);
}

struct Identity {
  uint32_t real = 0, effective = 0, saved = 0;
};

// Root's, if a filter forbids the question.
Identity ask_identity(long call) {
  Identity identity;
  system_call(call, &identity.real, &identity.effective, &identity.saved);
  return identity;
}

ring::Obstacle obstacle_in(int file, const struct stat& status) {
  const Identity user = ask_identity(SYS_getresuid), group = ask_identity(SYS_getresgid);
  const bool runs_in_secure_mode = user.real != user.effective || group.real != group.effective ||
                                   (user.real != 0 && system_call(SYS_fgetxattr, file, "security.capability") > 0);
  if (runs_in_secure_mode) return ring::Obstacle::gains_privileges;
  return ring::find_obstacle(status, user.real, group.real, [file](uint64_t offset, void* bytes, size_t size) {
    return system_call(SYS_pread64, file, bytes, size, offset) == static_cast<long>(size);
  });
}

bool is_access_denied(int folder, const char* path, int mode) {
  const long result = system_call(SYS_faccessat, folder, path, mode);
  return result != 0 && result != kForbiddenResult;
}

// For a script, its interpreter decides.
ring::Obstacle obstacle_of_program(int file, const struct stat& status) {
  char line[256] = {};
  system_call(SYS_pread64, file, line, sizeof line - 1, 0);
  char* name = after_prefix(line, "#!");
  if (name == nullptr) return obstacle_in(file, status);
  while (*name == ' ' || *name == '\t') ++name;
  char* end = name;
  while (*end != 0 && *end != ' ' && *end != '\t' && *end != '\n') ++end;
  *end = 0;
  struct stat own {};
  if (system_call(SYS_newfstatat, AT_FDCWD, name, &own, AT_EMPTY_PATH) != 0 || !S_ISREG(own.st_mode))
    return ring::Obstacle::none;
  return obstacle_in(OpenFile(system_call(SYS_openat, AT_FDCWD, name, O_RDONLY | O_CLOEXEC)).get(), own);
}

// False if nothing that can be run is at `path`.
bool inspect_program(int folder, const char* path, ring::Obstacle& obstacle) {
  struct stat status {};
  if (system_call(SYS_newfstatat, folder, path, &status, AT_EMPTY_PATH) != 0 || !S_ISREG(status.st_mode)) return false;
  if (*path != 0 && is_access_denied(folder, path, X_OK)) return false;
  const OpenFile opened(system_call(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC));
  obstacle = obstacle_of_program(*path == 0 ? folder : opened.get(), status);
  if (obstacle == ring::Obstacle::none && is_access_denied(AT_FDCWD, LoadedModule::shim().path(), R_OK)) {
    obstacle = ring::Obstacle::shim_unreadable;
  }
  return true;
}

[[gnu::noinline]] bool inspect_on_path(const char* name, ring::Obstacle& obstacle) {
  const char* folders = find_variable(environ, "PATH");
  char path[1024];
  for (const char* next = folders != nullptr ? folders : "/bin:/usr/bin"; next != nullptr;) {
    size_t length = 0;
    for (; *next != 0 && *next != ':'; ++next) {
      if (length + 2 < sizeof path) path[length++] = *next;
    }
    next = *next == 0 ? nullptr : next + 1;
    if (length > 0) path[length++] = '/';
    copy_text(path + length, sizeof path - length, name);
    if (inspect_program(AT_FDCWD, path, obstacle)) return true;
  }
  return false;
}

struct Executable {
  const char* path;
  bool is_searched = false;
  int folder = AT_FDCWD;
};

// Lasts until the call that runs a program has returned. It reports a program that the shim cannot reach, and has the
// tracer follow the calling thread into a static one.
class ChildPlan {
 public:
  explicit ChildPlan(const Executable& executable);
  ChildPlan(const ChildPlan&) = delete;
  ~ChildPlan() {
    if (is_static_) report_exec(ring::Greeting::exec_returned, "");
  }

  // Whether the shim belongs in the new program's environment.
  bool is_traced() const { return is_traced_; }

 private:
  bool is_traced_ = false, is_static_ = false;
};

ChildPlan::ChildPlan(const Executable& executable) {
  if (!follows_exec()) return;
  if (!may_make_calls(ring::Need::to_follow_exec)) {
    report_unreachable(executable.path, ring::Obstacle::failed_call);
    return;
  }
  bool has_slash = false;
  for (const char* letter = executable.path; *letter != 0; ++letter) has_slash |= *letter == '/';
  ring::Obstacle obstacle = ring::Obstacle::none;
  const bool exists = executable.is_searched && !has_slash
                          ? inspect_on_path(executable.path, obstacle)
                          : inspect_program(executable.folder, executable.path, obstacle);
  is_static_ = obstacle == ring::Obstacle::static_program;
  if (is_static_) {
    report_exec(ring::Greeting::static_exec, executable.path);
  } else if (exists) {
    // Also without an obstacle: if the tracer cannot be reached from here, the new program will be counted as lost.
    report_unreachable(executable.path, obstacle);
  }
  // Where the loader would try the shim and fail, it would complain on the program's standard error. A static
  // program that cannot be recorded passes the variables on to its own children.
  is_traced_ = obstacle == ring::Obstacle::none || is_static_;
}

template <class Run>
int with_child_environment(const Executable& executable, char* const* environment, const Run& run) {
  if (!adapts_environment() || executable.path == nullptr) return run(environment);
  const ChildPlan plan(executable);
  const ChildEnvironment child(environment, plan.is_traced());
  const size_t bytes = child.bytes_needed();
  return run(bytes == 0 ? environment : child.build(alloca(bytes)));
}

// system and popen take `environ` and give no way to pass another.
template <class Run>
auto with_shell_environment(const Run& run) {
  if (!adapts_environment()) return run();
  char** const original = environ;
  const ChildPlan plan({"/bin/sh"});
  const ChildEnvironment child(original, plan.is_traced());
  const size_t bytes = child.bytes_needed();
  if (bytes == 0) return run();
  // Never unmapped, since other threads may be reading it. The calls of one program reuse it.
  static std::atomic<uint32_t> is_in_use;
  AddressRange& memory = inherited.shell_environment;
  constexpr size_t kCapacity = 1 << 20;
  if (bytes > kCapacity || is_in_use.exchange(1) != 0) return run();
  if (memory.size == 0) {
    const long start = system_call(SYS_mmap, 0, kCapacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start < 0) return run();
    exempt_from_locking(start, kCapacity);
    memory = {static_cast<uintptr_t>(start), kCapacity};
  }
  char** replacement = environ = child.build(reinterpret_cast<void*>(memory.start));
  const auto result = run();
  // If another thread has set a variable meanwhile, its new list still points into this memory.
  if (__atomic_compare_exchange_n(&environ, &replacement, original, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    is_in_use = 0;
  }
  return result;
}

// Gathers the arguments of execl and its kin. `run` gets them, and the list at what follows their null.
template <class Run>
int with_listed_arguments(const char* first, va_list rest, const Run& run) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** arguments = static_cast<const char**>(alloca(count * sizeof(char*)));
  arguments[0] = first;
  for (size_t index = 1; index < count; ++index) arguments[index] = va_arg(rest, const char*);
  return run(const_cast<char* const*>(arguments), rest);
}

// They differ from posix_spawn and posix_spawnp only in what they store: a descriptor in place of the pid.
decltype(&posix_spawn) real_pidfd_spawn[2];

template <bool IsSearched>
int pidfd_spawn_hook(int* file, const char* path, const posix_spawn_file_actions_t* actions,
                     const posix_spawnattr_t* attributes, char* const arguments[], char* const environment[]) {
  return with_child_environment({path, IsSearched}, environment, [=](char* const* child) {
    return real_pidfd_spawn[IsSearched](file, path, actions, attributes, arguments, child);
  });
}

}  // namespace

void hook_pidfd_spawn() {
  const LoadedModule library = find_real("pidfd_spawn").module;
  if (!library) return;
  const Redirection redirections[] = {
      {"pidfd_spawn", library.find_address("pidfd_spawn"), address_of(pidfd_spawn_hook<false>)},
      {"pidfd_spawnp", library.find_address("pidfd_spawnp"), address_of(pidfd_spawn_hook<true>)}};
  if (redirections[1].from == 0) return;
  real_pidfd_spawn[0] = reinterpret_cast<decltype(&posix_spawn)>(redirections[0].from);
  real_pidfd_spawn[1] = reinterpret_cast<decltype(&posix_spawn)>(redirections[1].from);
  redirect_definitions(library, redirections);
  redirect_references(redirections);
}

long exec_by_system_call(long number, const ring::CallArguments& arguments) {
  // execveat has a folder before the path, the arguments and the environment.
  const size_t first = number == SYS_execveat ? 1 : 0;
  const Executable executable{.path = reinterpret_cast<const char*>(arguments[first]),
                              .folder = first == 1 ? static_cast<int>(arguments[0]) : AT_FDCWD};
  ring::CallArguments changed = arguments;
  return with_child_environment(executable, reinterpret_cast<char**>(arguments[first + 2]), [&](char* const* child) {
    changed[first + 2] = static_cast<long>(address_of(child));
    return static_cast<int>(program.real.syscall(number, changed[0], changed[1], changed[2], changed[3], changed[4]));
  });
}

extern "C" {

MPROFILER_EXPORT int execve(const char* path, char* const arguments[], char* const environment[]) noexcept {
  return with_child_environment({path}, environment,
                                [=](char* const* child) { return program.real.execve(path, arguments, child); });
}

MPROFILER_EXPORT int execvpe(const char* name, char* const arguments[], char* const environment[]) noexcept {
  return with_child_environment({name, true}, environment,
                                [=](char* const* child) { return program.real.execvpe(name, arguments, child); });
}

MPROFILER_EXPORT int fexecve(int file, char* const arguments[], char* const environment[]) noexcept {
  return with_child_environment({"", false, file}, environment,
                                [=](char* const* child) { return program.real.fexecve(file, arguments, child); });
}

MPROFILER_EXPORT int execveat(int folder, const char* path, char* const arguments[], char* const environment[],
                              int flags) noexcept {
  return with_child_environment({path, false, folder}, environment, [=](char* const* child) {
    if (program.real.execveat != nullptr) return program.real.execveat(folder, path, arguments, child, flags);
    // glibc has no such function before 2.34, but a program that looks for it finds this one.
    return static_cast<int>(program.real.syscall(SYS_execveat, folder, path, arguments, child, flags));
  });
}

MPROFILER_EXPORT int execv(const char* path, char* const arguments[]) noexcept {
  return execve(path, arguments, environ);
}

MPROFILER_EXPORT int execvp(const char* name, char* const arguments[]) noexcept {
  return execvpe(name, arguments, environ);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MPROFILER_LISTED_EXEC(name, call)                                                                         \
  MPROFILER_EXPORT int name(const char* path, const char* first, ...) noexcept {                                  \
    va_list list;                                                                                                 \
    va_start(list, first);                                                                                        \
    const int result =                                                                                            \
        with_listed_arguments(first, list, [=](char* const* arguments, [[maybe_unused]] va_list rest) { call; }); \
    va_end(list);                                                                                                 \
    return result;                                                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)
MPROFILER_LISTED_EXEC(execl, return execv(path, arguments))
MPROFILER_LISTED_EXEC(execlp, return execvp(path, arguments))
MPROFILER_LISTED_EXEC(execle, return execve(path, arguments, va_arg(rest, char* const*)))

MPROFILER_EXPORT int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                                 const posix_spawnattr_t* attributes, char* const arguments[],
                                 char* const environment[]) {
  return with_child_environment({path}, environment, [=](char* const* child) {
    return program.real.posix_spawn(pid, path, actions, attributes, arguments, child);
  });
}

MPROFILER_EXPORT int posix_spawnp(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                                  const posix_spawnattr_t* attributes, char* const arguments[],
                                  char* const environment[]) {
  return with_child_environment({name, true}, environment, [=](char* const* child) {
    return program.real.posix_spawnp(pid, name, actions, attributes, arguments, child);
  });
}

MPROFILER_EXPORT int system(const char* command) {
  return with_shell_environment([=] { return program.real.system(command); });
}

MPROFILER_EXPORT FILE* popen(const char* command, const char* mode) {
  return with_shell_environment([=] { return program.real.popen(command, mode); });
}

MPROFILER_EXPORT void _exit(int status) {
  start_shim();
  announce_exit();
  program.real._exit(status);
  __builtin_unreachable();
}

MPROFILER_EXPORT void _Exit(int status) noexcept { _exit(status); }

}  // extern "C"

}  // namespace mprofiler::preload
