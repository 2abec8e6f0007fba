#include "tracer/sources/waits/watched_processes.h"

#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {

void WatchedProcesses::describe(WatchedProcess& process, std::string_view name) {
  process.record.name = name;
  if (auto command = read_strings(process.pid(), "cmdline"); !command.empty()) {
    process.record.command = std::move(command);
  }
  wait_log_.write(process.record);
}

WatchedProcessPtr WatchedProcesses::add(pid_t pid, WatchedProcess::Role role, std::string_view name) {
  auto process = std::make_shared<WatchedProcess>();
  process->record = {.pid = static_cast<uint32_t>(pid), .role = role};
  process->image_time = monotonic_nanoseconds();
  const auto state = read_thread_state(pid, pid);
  describe(*process, state ? state->name : name);
  new_.push_back(process);
  return by_pid_[pid] = process;
}

WatchedProcessPtr WatchedProcesses::find(pid_t pid) const {
  const auto found = by_pid_.find(pid);
  return found != by_pid_.end() ? found->second : nullptr;
}

std::vector<WatchedProcessPtr> WatchedProcesses::living() const {
  std::vector<WatchedProcessPtr> processes;
  for (const auto& [pid, process] : by_pid_) {
    if (!process->has_ended) processes.push_back(process);
  }
  return processes;
}

void WatchedProcesses::note_exec(WatchedProcess& process) {
  process.awaits_exec = false;
  ++process.image;
  process.maps.clear();
  process.maps_time = 0;
  process.maps_throttle = WatchedProcess().maps_throttle;
  process.image_time = monotonic_nanoseconds();
  describe(process, process.record.name);
}

void WatchedProcesses::sweep() {
  for (const WatchedProcessPtr& process : std::exchange(ended_, {})) {
    if (find(process->pid()) != process) continue;
    by_pid_.erase(process->pid());
    stacks_.maps().follow({.type = PERF_RECORD_EXIT, .pid = process->pid(), .tid = process->pid()});
  }
  for (const auto& [pid, process] : by_pid_) {
    if (process->has_ended) ended_.push_back(process);
  }
}

WaitThreadId WatchedProcesses::thread_of(WatchedProcess& process, pid_t tid, std::string_view name) {
  logformat::WaitThread& thread = process.threads[tid];
  if (thread.id == WaitThreadId::none || thread.name != name) {
    thread = {thread.id, process.record.id, static_cast<uint32_t>(tid), std::string(name)};
    wait_log_.write(thread);
    if (tid == process.pid() && process.record.name != name) describe(process, name);
  }
  return thread.id;
}

void WatchedProcesses::read_mappings(WatchedProcess& process) {
  process.maps_throttle.run_if_due([&] {
    std::vector<MapsLine> maps = read_maps(living_id_of(process.pid()));
    process.maps_time = monotonic_nanoseconds();
    if (maps.empty()) return;
    for (const MapsLine& line : maps) {
      const MapsLine* old = find_mapping(process.maps, line.start);
      const bool is_known = old != nullptr && old->is_executable && old->start == line.start && old->name == line.name;
      if (line.is_executable && !is_known) {
        stacks_.maps().add_mapping(process.pid(),
                                   {.start = line.start, .end = line.end, .offset = line.offset, .name = line.name});
      }
    }
    process.maps = std::move(maps);
  });
}

const MapsLine* WatchedProcesses::mapping_at(WatchedProcess& process, uint64_t address) {
  // A young process changes its mappings often, so they are trusted for as long as it had lived, up to a second.
  const uint64_t lifetime = std::min(1000 * kMillisecond, process.maps_time - process.image_time);
  if (find_mapping(process.maps, address) == nullptr || monotonic_nanoseconds() > process.maps_time + lifetime) {
    read_mappings(process);
  }
  return find_mapping(process.maps, address);
}

StackId WatchedProcesses::stack_of(WatchedProcess& process, wait_call call, std::string_view bytes) {
  if (mapping_at(process, call.instruction) == nullptr) return StackId::none;
  if (call.frame_pointer == kUnknownFramePointer) {
    call.frame_pointer = frame_pointers_.find(process.pid(), call, {call.stack_pointer, bytes});
  }
  return stacks_.stack_of({.pid = process.pid(), .user_registers = registers_of(call), .user_stack = bytes});
}

StackId WatchedProcesses::read_stack(WatchedProcess& process, const wait_call& call) {
  constexpr size_t kStackBytes = 64 << 10;
  return stack_of(process, call, ProcessMemory::read_only(process.pid()).read_bytes(call.stack_pointer, kStackBytes));
}

}  // namespace mprofiler::tracer
