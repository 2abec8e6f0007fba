// `mprofiler --mark`: one mprofiler asks another, of the same user, to set a mark.
#pragma once

#include <memory>

#include "tracer/os/message_socket.h"

namespace mprofiler::tracer {

// Takes requests for the process `root` and its descendants. `set_mark` says whether it is recording that process.
std::unique_ptr<MessageSocket> listen_for_marks(EventLoop& loop, pid_t root,
                                                std::function<bool(pid_t, const std::string&)> set_mark);

// Returns once the mark is set. `pid` is a recorded process, or the mprofiler that launched one. Throws Error.
void request_mark(pid_t pid, const std::string& name);

}  // namespace mprofiler::tracer
