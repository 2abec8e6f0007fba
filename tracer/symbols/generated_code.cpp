#include "tracer/symbols/generated_code.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "tracer/os/clock.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_tree.h"
#include "tracer/symbols/perf_map.h"

namespace mprofiler::tracer {
namespace {

// In a pid namespace, a process knows itself by the last number of NSpid.
long own_pid_of(pid_t pid) {
  const std::string status = read_task(pid, pid, "status");
  const size_t line = status.find("\nNSpid:");
  if (line == std::string::npos) return pid;
  return std::strtol(status.c_str() + status.rfind('\t', status.find('\n', line + 1)) + 1, nullptr, 10);
}

// Rounded down by a second, since the clocks of files and of processes are both coarse.
time_t start_time_of(pid_t pid) {
  constexpr unsigned kStartField = 22;
  constexpr uint64_t kSecond = 1'000'000'000;
  const uint64_t since_boot = stat_field(pid, kStartField).value_or(0) * (kSecond / sysconf(_SC_CLK_TCK));
  return static_cast<time_t>((read_clock(CLOCK_REALTIME) - read_clock(CLOCK_BOOTTIME) + since_boot) / kSecond - 1);
}

uint64_t size_of_file(const Descriptor& file) {
  struct stat facts {};
  return file && fstat(file.get(), &facts) == 0 ? facts.st_size : 0;
}

const char* flags_for_names(std::string_view executable) {
  const std::string_view name = executable.substr(executable.rfind('/') + 1);
  if (name == "node" || name == "nodejs") return "--perf-basic-prof --interpreted-frames-native-stack";
  if (name == "java") return "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer";
  return nullptr;
}

}  // namespace

GeneratedCode::Process GeneratedCode::look_at(pid_t pid) {
  const pid_t living = living_id_of(pid);
  Process process{.executable = read_link(proc_path(living, "exe")),
                  .map_name = fmt::format("perf-{}.map", own_pid_of(pid)),
                  .owner = static_cast<uid_t>(status_number(pid, "Uid").value_or(getuid())),
                  .started = start_time_of(pid)};
  const std::string folder = proc_path(living, "root/tmp");
  struct stat theirs {
  }, ours{};
  if (stat(folder.c_str(), &theirs) == 0 && stat("/tmp", &ours) == 0 &&
      (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino)) {
    process.own_folder = Descriptor(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  }
  return process;
}

// Anyone can make a file in /tmp, and an earlier process with the same pid may have left one.
Descriptor GeneratedCode::Process::open_map() const {
  const std::string path = own_folder ? map_name : "/tmp/" + map_name;
  Descriptor file(openat(own_folder ? own_folder.get() : AT_FDCWD, path.c_str(),
                         O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY));
  struct stat facts {};
  const bool is_its_own = file && fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) &&
                          (facts.st_uid == owner || facts.st_uid == 0) && facts.st_mtime >= started;
  return is_its_own ? std::move(file) : Descriptor();
}

logformat::FrameId GeneratedCode::frame_at(pid_t pid, uint64_t address) {
  const std::lock_guard lock(mutex_);
  auto process = processes_.find(pid);
  if (process == processes_.end()) process = processes_.emplace(pid, look_at(pid)).first;
  const auto [entry, is_new] = process->second.addresses.try_emplace(address);
  if (is_new) {
    entry->second = {.frame = stacks_.generated_frame(pid, address),
                     .map_bytes = size_of_file(process->second.open_map())};
  }
  return entry->second.frame;
}

std::vector<std::string> GeneratedCode::name_frames(logformat::LogWriter& log) {
  constexpr uint64_t kLargestMap = uint64_t{1} << 30;
  const std::lock_guard lock(mutex_);
  std::set<std::string> notices;
  for (const auto& [pid, process] : processes_) {
    const Descriptor file = process.open_map();
    if (const char* flags = flags_for_names(process.executable); !file && flags != nullptr) {
      notices.insert(
          fmt::format("the code that {} generates has no names; start it with {}", process.executable, flags));
    }
    if (size_of_file(file) > kLargestMap) {
      notices.insert(fmt::format("/tmp/{} is larger than 1 GiB, so generated code has no names", process.map_name));
    }
    if (!file || size_of_file(file) > kLargestMap) continue;

    const std::string map = read_file(fmt::format("/proc/self/fd/{}", file.get())).value_or("");
    std::vector<GeneratedAddress> addresses;
    addresses.reserve(process.addresses.size());
    for (const auto& [address, seen] : process.addresses) addresses.push_back({address, seen.map_bytes});
    const std::vector<std::string_view> names = names_in_perf_map(map, addresses);
    auto name = names.begin();
    for (const auto& [address, seen] : process.addresses) {
      if (!name->empty()) log.add(logformat::Symbol{.frame = seen.frame, .locations = {location_of_generated(*name)}});
      ++name;
    }
  }
  return {notices.begin(), notices.end()};
}

}  // namespace mprofiler::tracer
