#include "analyzer/whatif/worker_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <sstream>

#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::whatif {
namespace {

// Above the numbers that the worker gets them as, so that moving one there cannot close another.
Descriptor out_of_the_way(const Descriptor& file) {
  Descriptor moved(file ? fcntl(file.get(), F_DUPFD_CLOEXEC, kExchangeDescriptor + 1) : -1);
  if (!moved) throw_errno("cannot prepare the replay worker");
  return moved;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Ends and reaps the process, if nobody has waited for it.
class WorkerProcess {
 public:
  WorkerProcess(const Descriptor& script, const Descriptor& exchange, Environment environment,
                const std::optional<GlibcFolder>& glibc) {
    const std::string path = installed_file("mprofiler-replay");
    if (access(path.c_str(), X_OK) != 0) throw_errno("cannot run " + path + ", which is installed with manalyze");
    if (const char* folders = std::getenv("LD_LIBRARY_PATH")) environment.emplace("LD_LIBRARY_PATH", folders);
    std::vector<std::string> entries, command{path};
    for (const auto& [name, value] : environment) entries.push_back(fmt::format("{}={}", name, value));
    if (glibc) command = {glibc->loader, "--library-path", glibc->libraries, path};
    const std::vector<char*> variables = pointers_to(entries), words = pointers_to(command);

    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) != 0) throw_errno("cannot prepare the replay worker");
    output_ = Descriptor(ends[0]);
    const Descriptor files[] = {out_of_the_way(Descriptor(ends[1])), out_of_the_way(script), out_of_the_way(exchange)};
    // An inherited SIG_IGN would discard the worker's exit status.
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ < 0) throw_errno("cannot start the replay worker");
    if (pid_ != 0) return;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(127);
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    // If the machine runs out of memory all the same, the worker goes first.
    write_all(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "1000");
    dup2(files[0].get(), STDOUT_FILENO);
    dup2(files[0].get(), STDERR_FILENO);
    dup2(files[1].get(), kScriptDescriptor);
    dup2(files[2].get(), kExchangeDescriptor);
    execve(words[0], words.data(), variables.data());
    _exit(127);
  }
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() {
    if (has_ended_) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  // Waits a few milliseconds at most, and keeps the start of what it prints.
  bool has_ended() {
    pollfd wanted{output_.get(), POLLIN, 0};
    if (poll(&wanted, 1, output_ ? 10 : 1) > 0) read_output();
    has_ended_ = wait4(pid_, &status_, WNOHANG, &usage_) == pid_;
    if (has_ended_ && output_ && poll(&wanted, 1, 0) > 0) read_output();
    return has_ended_;
  }

  uint64_t rss_anon() const {
    const std::string path = fmt::format("/proc/{}/", pid_);
    std::istringstream fields(read_file(path + "statm").value_or(""));
    uint64_t size = 0, resident = 0, shared = 0;
    fields >> size >> resident >> shared;
    // Until its exec, it is a copy of this process.
    const std::string name = read_file(path + "comm").value_or("");
    const bool is_worker = name.starts_with("mprofiler-repl") || name.starts_with("ld-linux");
    return is_worker ? minus_or_zero(resident, shared) * page_size_of_this_machine() : 0;
  }

  int status() const { return status_; }
  uint64_t page_faults() const { return usage_.ru_minflt + usage_.ru_majflt; }
  std::string output() const {
    std::string text = printed_;
    std::ranges::replace(text, '\n', ' ');
    return printable(trim(text));
  }

 private:
  void read_output() {
    constexpr size_t kKept = 300;
    char text[65536];
    const ssize_t length = read(output_.get(), text, sizeof text);
    if (length > 0) printed_.append(text, std::min<size_t>(length, kKept - printed_.size()));
    if (length == 0) output_ = Descriptor();
  }

  pid_t pid_ = -1;
  Descriptor output_;
  std::string printed_;
  bool has_ended_ = false;
  int status_ = 0;
  rusage usage_{};
};

WorkerResult failure(Status status, std::string problem) { return {.status = status, .problem = std::move(problem)}; }

WorkerResult over_memory(const Limits& limits) {
  return failure(Status::memory_limit, fmt::format("needs over {}; raise --memory-limit", format_size(limits.memory)));
}

std::optional<WorkerResult> watch(WorkerProcess& worker, const Limits& limits) {
  const auto start = std::chrono::steady_clock::now();
  while (!worker.has_ended()) {
    // The size is read before the name, so a second look rules out one from before the exec.
    if (worker.rss_anon() > limits.memory && worker.rss_anon() > limits.memory) return over_memory(limits);
    const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
    if (static_cast<uint64_t>(elapsed.count()) > limits.time) {
      return failure(Status::time_limit,
                     fmt::format("takes over {}; raise --time-limit", format_duration(limits.time)));
    }
  }
  if (!WIFSIGNALED(worker.status())) return std::nullopt;
  return failure(Status::crashed, fmt::format("was ended by signal {} ({})", WTERMSIG(worker.status()),
                                              sigdescr_np(WTERMSIG(worker.status())) ?: "unnamed"));
}

WorkerResult collect(const WorkerProcess& worker, const Descriptor& file, size_t points, const Limits& limits) {
  Exchange exchange;
  std::vector<Reading> readings(points);
  if (!read_at(file, 0, &exchange, sizeof exchange) ||
      !read_at(file, sizeof exchange, readings.data(), points * sizeof(Reading))) {
    return failure(Status::failed, "left no result");
  }
  switch (exchange.ending) {
    case Ending::finished:
      break;
    case Ending::malloc_not_replaced:
      return failure(Status::not_installed, "cannot be loaded, or does not define malloc");
    case Ending::allocation_failed:
      return failure(Status::failed, "could not allocate " + format_size(exchange.failed_size));
    case Ending::no_thread:
      return failure(Status::failed, "could not start as many threads as the program had");
    case Ending::no_tables:
      return failure(Status::failed, "found no memory for the replay's own tables");
    default:
      return failure(Status::crashed, fmt::format("exited early, with status {}", WEXITSTATUS(worker.status())));
  }
  // A short peak can fall between two looks.
  if (std::ranges::max(readings, {}, &Reading::peak).peak > limits.memory) return over_memory(limits);
  return {.library = {exchange.malloc_library, strnlen(exchange.malloc_library, sizeof exchange.malloc_library)},
          .libc_version = {exchange.libc_version, strnlen(exchange.libc_version, sizeof exchange.libc_version)},
          .readings = std::move(readings),
          .allocator_time = exchange.allocator_time,
          .page_faults = worker.page_faults(),
          .lazily_freed = exchange.lazily_freed,
          .lag = exchange.lag,
          .purged = exchange.purged,
          .purge_time = exchange.purge_time};
}

}  // namespace

const char* name_of(Status status) {
  constexpr const char* kNames[] = {"ok", "not_installed", "failed", "crashed", "memory_limit", "time_limit"};
  return kNames[static_cast<size_t>(status)];
}

WorkerResult run_worker(const Script& script, Job job, const Environment& environment, const Limits& limits,
                        const std::optional<GlibcFolder>& glibc) {
  job.slots = script.slots;
  job.threads = script.threads;
  job.calls = script.calls;
  const Exchange exchange{.job = job};
  const Descriptor file(memfd_create("whatif", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), {reinterpret_cast<const char*>(&exchange), sizeof exchange}) ||
      ftruncate(file.get(), sizeof exchange + script.points.size() * sizeof(Reading)) != 0) {
    throw_errno("cannot prepare the replay worker");
  }

  WorkerProcess worker(script.file, file, environment, glibc);
  const std::optional<WorkerResult> stopped = watch(worker, limits);
  WorkerResult result = stopped ? *stopped : collect(worker, file, script.points.size(), limits);
  result.output = worker.output();
  return result;
}

}  // namespace mprofiler::analyzer::whatif
