// Where shims greet the tracer and get their shared memory. Only a process that was given the secret gets in.
#pragma once

#include "logformat/ring/attach_entry.h"
#include "tracer/os/message_socket.h"
#include "tracer/sources/rings/session_page.h"
#include "tracer/targets/process_table.h"

namespace mprofiler::tracer {

class ShimListener {
 public:
  // Throws Error.
  ShimListener(EventLoop& loop, Recording& recording, ProcessTable& processes);

  // The value of ring::kSessionVariable.
  std::string rendezvous() const { return {reinterpret_cast<const char*>(&rendezvous_), sizeof rendezvous_}; }

  // Also listens on `unbound`, a socket of kListenerType in another network namespace. Throws Error.
  void add_socket(Descriptor unbound);

  // Takes Greeting::static_exec and exec_returned, while the thread waits. It throws Error to refuse.
  using ExecHandler = std::function<void(pid_t pid, pid_t tid, const ring::Hello&)>;
  void on_static_exec(ExecHandler handler) { exec_handler_ = std::move(handler); }

  // Tells all shims to stop, and reports those that never got in.
  void close();

 private:
  void greet(const Descriptor& connection, std::string_view message);
  void report_unreachable(pid_t pid, const ring::Hello& hello);
  void follow_static_exec(pid_t pid, const ring::Hello& hello);

  EventLoop& loop_;
  Recording& recording_;
  ProcessTable& processes_;
  ring::Rendezvous rendezvous_;
  SessionPage page_;
  EventLoop::Watch doorbell_watch_;
  std::list<MessageSocket> sockets_;
  ExecHandler exec_handler_;
  bool is_closed_ = false;
};

}  // namespace mprofiler::tracer
