// What /proc tells of another process's threads and files, without stopping it. Each answer is empty if the process is
// gone or not ours to read.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tracer/arch/arch.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_memory.h"
#include "tracer/sources/waits/socket_table.h"

namespace mprofiler::tracer {

// Why a thread sleeps.
struct WaitReason {
  wait_call_type type = WAIT_CALL_OTHER;
  wait_call call{};
  wait_file file{};
  bool is_blocked = false;  // uninterruptibly
  bool is_io = false;
  bool has_call = true;  // otherwise only `type` and the type of `file` are known, from the kernel function's name

  bool is_poll_or_select() const { return type == WAIT_CALL_POLL || type == WAIT_CALL_SELECT; }
};

// What a thread waits for, by the name of the kernel function that it sleeps in.
WaitReason reason_of_function(std::string_view function);
// The text of /proc/PID/syscall. Empty if the thread runs.
std::optional<wait_call> parse_system_call(const std::string& text);

// A file without the ends of a socket: what one call to stat gives. A socket has the type WAIT_FILE_SOCKET.
wait_file identify_file(pid_t pid, int descriptor);
bool is_open_for_writing(pid_t pid, int descriptor);

// The descriptors that a call to epoll_wait, poll or select waits for, up to a limit.
std::vector<int> watched_descriptors(pid_t pid, const WaitReason& reason);
constexpr size_t kMostWatchedFiles = 256;

class WaitReasonReader {
 public:
  wait_file describe_file(pid_t pid, int descriptor);
  // Empty unless the thread sleeps.
  std::optional<WaitReason> reason_of(pid_t pid, pid_t tid, const ThreadState& state);

 private:
  void add_ends(const std::string& path, wait_file& socket);

  InetSockets inet_;
  absl::flat_hash_map<uint64_t, wait_file> sockets_;  // by inode
};

}  // namespace mprofiler::tracer
