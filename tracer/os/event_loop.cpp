#include "tracer/os/event_loop.h"

#include <sys/epoll.h>

#include <array>

#include "logformat/support/error.h"

namespace mprofiler::tracer {

EventLoop::Watch::Watch(EventLoop& loop, const Descriptor& file, std::function<void()> on_readable)
    : loop_(loop), file_(file.get()), id_(loop.next_id_++) {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = id_}};
  if (epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_ADD, file_, &event) != 0) throw_errno("cannot watch a descriptor");
  loop_.handlers_[id_] = std::move(on_readable);
}

EventLoop::Watch::~Watch() {
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, file_, nullptr);
  loop_.handlers_.erase(id_);
}

EventLoop::EventLoop() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) throw_errno("cannot create an epoll instance");
}

void EventLoop::run_once(int timeout_milliseconds) {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout_milliseconds);
  for (int index = 0; index < count; ++index) {
    const auto handler = handlers_.find(uint64_t{events[index].data.u64});
    // A copy, since it may end its own watch.
    if (handler != handlers_.end()) std::function(handler->second)();
  }
}

}  // namespace mprofiler::tracer
