#include "tracer/sources/waits/wakers.h"

#include <unistd.h>

#include <cstring>

namespace mprofiler::tracer {
namespace {

using Ending = WaitRow::Ending;

// Whether a call on `theirs` reaches `ours`.
bool reaches(const wait_file& theirs, const wait_file& ours) {
  if (theirs.type != ours.type) return false;
  if (ours.type == WAIT_FILE_PIPE) return theirs.inode == ours.inode && theirs.device == ours.device;
  if (ours.type == WAIT_FILE_UNIX) return theirs.peer_inode == ours.inode || ours.peer_inode == theirs.inode;
  if (ours.type != WAIT_FILE_INET || theirs.protocol != ours.protocol) return false;
  if (ours.remote_port == 0) return theirs.remote_port == ours.local_port && stays_on_machine(theirs);
  return channel_key(other_end_of(theirs)) == channel_key(ours);
}

// In the order of wait_wake_context.
constexpr Ending kEndingsWithoutWaker[] = {Ending::outsider, Ending::network, Ending::interrupt, Ending::timeout,
                                           Ending::kernel_thread};

}  // namespace

std::string_view name_in_event(const char (&name)[WAIT_NAME_BYTES]) { return {name, strnlen(name, sizeof name)}; }

void explain_wake(WaitContext& context, const WatchedProcess& process, const WaitReason& reason, wait_wake_event event,
                  WaitRow& row) {
  unmap_ipv4(event.waker_file);
  unmap_ipv4(event.ready_file);
  const auto pid = static_cast<pid_t>(event.other_pid);
  const std::string_view name = name_in_event(event.other_name);
  row.ending = pid == getpid() ? Ending::profiler : kEndingsWithoutWaker[event.head.value];
  row.ready_file = context.resources.of_file(process, event.ready_file);
  if (pid == 0 || pid == getpid()) return;

  const bool is_ready_file = row.ready_file != ResourceId::none;
  const wait_file& file = is_ready_file ? event.ready_file : reason.file;
  const ResourceId resource = is_ready_file ? row.ready_file : row.resource;
  const bool is_polling = file.type == WAIT_FILE_NONE && reason.is_poll_or_select();
  const bool shares_futex = context.resources.is_shared_futex(row.resource) &&
                            event.waker_futex % WAIT_PAGE_BYTES == reason.call.arguments[0] % WAIT_PAGE_BYTES;
  WatchedProcessPtr waker = context.processes.find(pid);
  if (reaches(event.waker_file, file) || (shares_futex && event.waker_futex != 0)) {
    waker = context.discovery.admit(pid, name, resource, file);
    if (!waker) row.ending = Ending::outsider;
  } else if (is_polling && event.waker_file.type != WAIT_FILE_NONE) {
    // poll does not tell which file is ready, but the waker's call does.
    const wait_file ours = other_end_of(event.waker_file);
    if (ours.type == WAIT_FILE_INET ? ours.local_port != 0 && stays_on_machine(event.waker_file) : ours.inode != 0) {
      row.ready_file = context.resources.of_file(process, ours);
      waker = waker ? context.discovery.admit(pid, name, row.ready_file, ours)
                    : context.discovery.admit_if_peer(pid, row.ready_file, ours);
    } else if (event.head.value == WAIT_WAKE_NETWORK) {
      return;
    }
  } else if (event.head.value == WAIT_WAKE_NETWORK) {
    // Packets from elsewhere are handled on top of any thread. Only a known peer can be closing its end.
    if (!waker || !context.wait_log.is_peer(resource, waker->record.id)) return;
  }
  if (!waker) return;
  row.ending = Ending::thread;
  row.waker = context.processes.thread_of(*waker, static_cast<pid_t>(event.other_tid), name);
}

void follow_talk(WaitContext& context, WatchedProcess& process, wait_wake_event event) {
  const auto pid = static_cast<pid_t>(event.other_pid);
  if (pid == 0 || pid == getpid()) return;
  if (event.waker_futex != 0) {
    context.resources.of_futex(process, {.arguments = {event.waker_futex}}, context.time_of(event.head.time));
    return;
  }
  unmap_ipv4(event.waker_file);
  context.discovery.admit_if_peer(pid, context.resources.of_file(process, event.waker_file), event.waker_file);
}

}  // namespace mprofiler::tracer
