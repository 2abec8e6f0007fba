#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>

#include "logformat/support/file.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {

// A line on standard error, if that is a terminal and the work takes more than a moment. It is erased at the end.
class Progress {
 public:
  explicit Progress(bool wanted) : enabled_(wanted && isatty(STDERR_FILENO) != 0) {}
  ~Progress() {
    if (shown_) write_all(STDERR_FILENO, "\r\033[K");
  }

  void show(uint64_t done, uint64_t total) {
    if (!enabled_ || total == 0 || Clock::now() < due_) return;
    due_ = Clock::now() + std::chrono::milliseconds(100);
    shown_ = true;
    write_all(STDERR_FILENO, fmt::format("\rReplaying {} events: {}%\033[K", format_count(total), done * 100 / total));
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_, shown_ = false;
  Clock::time_point due_ = Clock::now() + std::chrono::milliseconds(300);
};

}  // namespace mprofiler::analyzer
