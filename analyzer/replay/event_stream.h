// The events of a log in batches, decoded ahead on a thread of its own, in bounded memory.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <span>
#include <thread>

#include "analyzer/trace/basics.h"
#include "logformat/log/log_reader.h"

namespace mprofiler::analyzer {

class EventStream {
 public:
  // Starts with the event of index `first`, which must exist.
  explicit EventStream(const logformat::LogReader& log, uint64_t first = 0);
  ~EventStream();

  // Valid until the next call, and empty at the end. Throws FormatError.
  std::span<const Event> next();

 private:
  void decode(const logformat::LogReader& log, uint64_t first);
  bool hand_over(std::vector<Event>& batch);

  std::vector<Event> current_;

  std::mutex mutex_;  // guards the members below
  std::condition_variable changed_;
  std::deque<std::vector<Event>> full_;
  std::vector<std::vector<Event>> spare_;
  std::exception_ptr failure_;
  bool finished_ = false;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace mprofiler::analyzer
