#include "tracer/os/console.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string>

#include "logformat/support/file.h"
#include "logformat/support/text.h"

namespace mprofiler::tracer {
namespace {

constexpr std::string_view kEraseToEnd = "\x1b[K";

// The terminal is the process's, and so is this.
std::atomic<bool> is_status_shown = false;

}  // namespace

void print_text(std::string_view text) {
  write_all(STDERR_FILENO, std::string(is_status_shown.exchange(false) ? kEraseToEnd : "").append(text));
}

void say(std::string_view message) { print_text("mprofiler: " + printable(message) + '\n'); }

bool has_status_line() {
  const char* terminal = std::getenv("TERM");
  termios modes{};
  // A target that reads keys one by one draws the screen itself.
  return terminal != nullptr && std::string_view(terminal) != "dumb" && tcgetpgrp(STDERR_FILENO) == getpgrp() &&
         tcgetattr(STDERR_FILENO, &modes) == 0 && (modes.c_lflag & ICANON) != 0;
}

void show_status(std::string_view text) {
  if (text.empty()) return print_text("");
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) text = text.substr(0, size.ws_col - 1);
  // The line stands at the right edge and the cursor goes back, so that the target's own output is not disturbed.
  const size_t column = size.ws_col > text.size() ? size.ws_col - text.size() : 1;
  write_all(STDERR_FILENO, std::string("\x1b"
                                       "7")
                                   .append(kEraseToEnd) +
                               "\x1b[" + std::to_string(column) + "G\x1b[2m" + std::string(text) +
                               "\x1b[0m\x1b"
                               "8");
  is_status_shown = true;
}

}  // namespace mprofiler::tracer
