// The processes, threads, descendants and descriptors that exist at this moment. What ends meanwhile is left out.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>
#include "logformat/support/file.h"

namespace mprofiler::tracer {

// Sorted, without "." and "..". Empty if the folder cannot be read.
std::vector<std::string> names_in_folder(const std::string& path);

std::vector<pid_t> all_process_ids();
std::vector<int> open_descriptors(pid_t pid);

// The first thread comes first. Once it has ended it is still listed, but not as live.
std::vector<pid_t> thread_ids_of(pid_t pid);
std::vector<pid_t> live_threads_of(pid_t pid);
// An id under which /proc shows the process's memory, program and root: its own, unless its first thread has ended.
pid_t living_id_of(pid_t pid);
// In a pid namespace, a thread knows itself by another id: the last number of NSpid. 0 if there is no such thread.
pid_t thread_with_own_id(pid_t pid, pid_t own_id);

// An address in the C library's descriptor of a thread, which lies just above the thread's stack and thread-local data.
// 0 if the thread has none. Empty if the kernel will not say.
std::optional<uint64_t> address_in_descriptor(pid_t tid);

// Each thread has its own filters. Those that the tracer has too are a container's or a service manager's.
bool has_own_seccomp_filter(pid_t pid);

// A pidfd, which becomes readable when the process ends. On failure it is empty and errno says why.
Descriptor open_process(pid_t pid);
// Arguments or variables in the form that exec takes. The result points into `strings`.
std::vector<char*> exec_list(const std::vector<std::string>& strings);

std::vector<pid_t> children_of_thread(pid_t pid, pid_t tid);

// Each once. The tracer is never among them, even where it descends from a root.
std::vector<pid_t> with_all_descendants(const std::vector<pid_t>& roots);

}  // namespace mprofiler::tracer
