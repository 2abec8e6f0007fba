#pragma once

#include <functional>
#include <map>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

// Calls a function when a descriptor is readable. For one thread.
class EventLoop {
 public:
  // Watches for as long as it lives. It must go before its descriptor is closed.
  class Watch {
   public:
    Watch(EventLoop& loop, const Descriptor& file, std::function<void()> on_readable);
    Watch(const Watch&) = delete;
    ~Watch();

   private:
    EventLoop& loop_;
    int file_;
    uint64_t id_;
  };

  EventLoop();

  // Waits until something is readable or the time is over, and calls the functions. They may end any watch.
  void run_once(int timeout_milliseconds);

 private:
  Descriptor epoll_;
  std::map<uint64_t, std::function<void()>> handlers_;
  uint64_t next_id_ = 0;
};

}  // namespace mprofiler::tracer
