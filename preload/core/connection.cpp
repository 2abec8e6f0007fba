#include "preload/core/connection.h"

#include <gnu/libc-version.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

#include "preload/system/strings.h"

namespace mprofiler::preload {

constinit ProcessState process{};
constinit InheritedState inherited{};

namespace {

bool send_hello(const OpenFile& socket, ring::Hello& hello) {
  const ring::Rendezvous& rendezvous = inherited.rendezvous;
  sockaddr_un address{.sun_family = AF_UNIX};
  __builtin_memcpy(address.sun_path + 1, rendezvous.socket_name, sizeof rendezvous.socket_name);
  const size_t address_size = offsetof(sockaddr_un, sun_path) + 1 + sizeof rendezvous.socket_name;
  __builtin_memcpy(hello.shim_secret, rendezvous.shim_secret, sizeof hello.shim_secret);
  hello.version = ring::kProtocolVersion;
  return socket.get() >= 0 && needed_call(SYS_connect, socket.get(), &address, address_size) == 0 &&
         needed_call(SYS_sendto, socket.get(), &hello, sizeof hello, MSG_NOSIGNAL, 0, 0) == sizeof hello;
}

long open_socket() {
  if (!is_forbidden(kCloseCall)) return needed_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  note_failure(SYS_close, {}, ring::FailedCall::kForbidden);
  return kForbiddenResult;
}

// Maps the two memory files of the tracer's answer.
ring::ProcessHeader* accept_answer(const OpenFile& socket, bool needs_session_page) {
  char secret[sizeof inherited.rendezvous.tracer_secret] = {};
  struct {
    alignas(cmsghdr) char header[sizeof(cmsghdr)];
    int files[2];
  } control{.files = {-1, -1}};
  iovec part{secret, sizeof secret};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  needed_call(SYS_recvmsg, socket.get(), &message, MSG_CMSG_CLOEXEC);
  const OpenFile process_file(control.files[0]);
  const OpenFile session_file(control.files[1]);
  for (size_t index = 0; index < sizeof secret; ++index) {
    if (secret[index] != inherited.rendezvous.tracer_secret[index]) return nullptr;
  }
  if (session_file.get() < 0) return nullptr;

  if (needs_session_page) {
    void* page = map_file(sizeof(ring::SessionPage), session_file.get());
    if (page == nullptr) return nullptr;
    inherited.session = static_cast<ring::SessionPage*>(page);
  }
  void* header = map_file(sizeof(ring::ProcessHeader), process_file.get());
  if (header != nullptr) keep_from_children(header, sizeof(ring::ProcessHeader));
  return static_cast<ring::ProcessHeader*>(header);
}

// Without this, a child would write into memory that it does not have. Children keep the setting.
bool wipe_state_on_fork() {
  if (needed_call(SYS_madvise, &process, sizeof process, MADV_WIPEONFORK) != 0) return false;
  // Linux refuses this for an address inside a page. An emulator that ignores all advice does not.
  if (system_call(SYS_madvise, address_of(&process) + 1, kSmallestPage, MADV_WIPEONFORK) != 0) return true;
  note_failure(SYS_madvise, {0, 0, MADV_WIPEONFORK}, ENOSYS);
  return false;
}

bool has_what_recording_needs(ring::Greeting greeting) {
  if (greeting == ring::Greeting::fork) return may_make_calls(ring::Need::to_record_fork);
  return may_make_calls(ring::Need::to_record_program) && require_memory_probe() && wipe_state_on_fork();
}

uint64_t count_events() {
  uint64_t events = inherited.other_event_count;
  for (const uint64_t count : inherited.event_counts) events += count;
  return events;
}

void count_lost_child(ring::FailedCall cause) {
  if (cause) inherited.session->lost_child_cause = cause;
  ++inherited.session->lost_children;
}

}  // namespace

bool is_tracer_listening(const ring::SessionPage& session) {
  return session.stopped.load(std::memory_order_relaxed) == 0 &&
         (session.tracer_lifeline.load(std::memory_order_relaxed) & FUTEX_OWNER_DIED) == 0;
}

void wake_tracer(ring::SessionPage& session) {
  if (session.doorbell.exchange(1) == 0) futex_wake(session.doorbell);
}

void set_rendezvous(const char* text) {
  inherited.has_rendezvous = text != nullptr && length_of(text) >= sizeof inherited.rendezvous;
  if (inherited.has_rendezvous) __builtin_memcpy(&inherited.rendezvous, text, sizeof inherited.rendezvous);
}

bool connect_to_tracer(ring::Greeting greeting) {
  last_failed_call = ring::FailedCall{};
  if (!has_what_recording_needs(greeting)) return false;
  const long program_break = needed_call(SYS_brk, 0), pid = needed_call(SYS_getpid);
  if (program_break < 0 || pid < 0) return false;
  const uint64_t events = count_events();
  ring::Hello hello{.greeting = greeting,
                    .parent = inherited.process_id,
                    .fork_position = events - inherited.events_at_connect,
                    .program_break = static_cast<uint64_t>(program_break),
                    .shim_address = program.shim.start,
                    .defines_malloc = program.defines_malloc};
  copy_text(hello.allocator, sizeof hello.allocator, program.allocator_name);
  copy_text(hello.libc_version, sizeof hello.libc_version, gnu_get_libc_version());
  copy_text(hello.path, sizeof hello.path, program.allocator.path());

  const OpenFile socket(open_socket());
  if (!send_hello(socket, hello)) return false;
  ring::ProcessHeader* header = accept_answer(socket, greeting != ring::Greeting::fork);
  if (header == nullptr) return false;

  inherited.has_connected = true;
  inherited.process_id = header->id;
  inherited.events_at_connect = events;
  process.pid = pid;
  process.initial_break = hello.program_break;
  process.known_break = 0;
  process.sample_filter = header->sample_bytes != 0 ? &header->sample_filter : nullptr;
  if (header->records_python == 0) process.complete_stack = nullptr;
  process.announced_modules = 0;
  ++process.module_generation;
  process.header.store(header, std::memory_order_release);
  process.has_given_up = false;
  return true;
}

ring::ProcessHeader* connected_header() {
  if (process.has_given_up.load(std::memory_order_relaxed)) return nullptr;
  if (process.header.load(std::memory_order_acquire) == nullptr) {
    const bool is_child = inherited.has_connected;
    if (is_child && process.connect_lock == 0) CallUnderWay::forget_all();
    update_forbidden_calls();
    const LockHeld lock(process.connect_lock);
    if (process.header == nullptr && !process.has_given_up && !lock.is_nested()) {
      if (!inherited.has_rendezvous || (is_child && !is_tracer_listening(*inherited.session))) {
        process.has_given_up = true;
      } else if (!connect_to_tracer(is_child ? ring::Greeting::fork : ring::Greeting::exec)) {
        if (is_child) count_lost_child(last_failed_call);
        if (!is_child) report_failed_connection();
        // This image's calls are missing from the heap that its children start with.
        inherited.has_rendezvous = false;
        process.has_given_up = true;
      }
    }
  }
  ring::ProcessHeader* header = process.header.load(std::memory_order_acquire);
  return header != nullptr && is_tracer_listening(*inherited.session) && header->abandoned == 0 ? header : nullptr;
}

void update_forbidden_calls() {
  // In the other cases, the filter that this would find is one that the tracer has checked.
  if (!program.was_attached && inherited.rendezvous.is_tracer_filtered == '0') look_for_unseen_filter();
}

bool is_vfork_child() {
  const long pid = system_call(SYS_getpid);
  return pid > 0 && pid != process.pid;
}

void report_failed_connection() {
  const ring::FailedCall failure = last_failed_call;
  const bool is_shortage = !failure || failure.error == ENOMEM || failure.error == EMFILE;
  report_unreachable("", is_shortage ? ring::Obstacle::cannot_share_memory : ring::Obstacle::failed_call);
}

void report_unreachable(const char* path, ring::Obstacle obstacle) {
  ring::Hello hello{.greeting = ring::Greeting::unreachable,
                    .obstacle = static_cast<uint32_t>(obstacle),
                    .failed_call = last_failed_call};
  copy_text(hello.path, sizeof hello.path, path);
  const OpenFile socket(open_socket());
  if (!send_hello(socket, hello) && inherited.session != nullptr) count_lost_child(last_failed_call);
}

void report_exec(ring::Greeting greeting, const char* path) {
  const long thread = system_call(SYS_gettid);
  ring::Hello hello{.greeting = greeting,
                    .thread = static_cast<uint32_t>(thread > 0 ? thread : system_call(SYS_getpid)),
                    .forbidden_calls = forbidden_calls()};
  copy_text(hello.path, sizeof hello.path, path);
  const OpenFile socket(open_socket());
  msghdr nothing{};
  if (send_hello(socket, hello)) {
    needed_call(SYS_recvmsg, socket.get(), &nothing, MSG_CMSG_CLOEXEC);
  } else if (greeting == ring::Greeting::static_exec) {
    count_lost_child(last_failed_call);
  }
}

}  // namespace mprofiler::preload
