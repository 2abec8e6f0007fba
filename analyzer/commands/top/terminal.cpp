#include "analyzer/commands/top/terminal.h"

// Otherwise `move`, `erase` and others are macros.
#define NCURSES_NOMACROS
#include <curses.h>
#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <clocale>
#include <csignal>

namespace mprofiler::analyzer::top {
namespace {

std::atomic<bool> is_asked_to_quit;

int translate_key(int code) {
  constexpr std::pair<int, Key> kKeys[] = {{ERR, kNoKey},          {KEY_RESIZE, kNoKey}, {KEY_ENTER, kEnter},
                                           {KEY_UP, kUp},          {KEY_DOWN, kDown},    {KEY_PPAGE, kPageUp},
                                           {KEY_NPAGE, kPageDown}, {KEY_HOME, kHome},    {KEY_END, kEnd}};
  for (const auto& [theirs, ours] : kKeys) {
    if (code == theirs) return ours;
  }
  return code;
}

}  // namespace

std::unique_ptr<Terminal> Terminal::open() {
  // Long enough for the rest of an arrow key's sequence, while Escape still feels prompt.
  constexpr int kEscapeMilliseconds = 50;
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) return nullptr;
  std::setlocale(LC_CTYPE, "");
  SCREEN* screen = newterm(nullptr, stdout, stdin);
  if (screen == nullptr) return nullptr;
  std::unique_ptr<Terminal> terminal(new Terminal(screen));
  if (tigetstr("cup") == nullptr) return nullptr;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) std::signal(signal, [](int) { is_asked_to_quit = true; });
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeMilliseconds);
  return terminal;
}

Terminal::~Terminal() {
  endwin();
  delscreen(screen_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) std::signal(signal, SIG_DFL);
}

size_t Terminal::width() const { return getmaxx(stdscr); }
size_t Terminal::height() const { return getmaxy(stdscr); }
bool Terminal::has_unicode() const { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; }

// From the top down, so that each row erases what the one above it has spilt.
void Terminal::draw(const std::vector<ScreenLine>& lines) {
  constexpr attr_t kAttributes[] = {A_NORMAL, A_BOLD, A_REVERSE};
  for (int row = 0; row < getmaxy(stdscr); ++row) {
    wmove(stdscr, row, 0);
    wclrtoeol(stdscr);
    if (static_cast<size_t>(row) >= lines.size()) continue;
    waddstr(stdscr, lines[row].text.c_str());
    mvwchgat(stdscr, row, 0, -1, kAttributes[static_cast<size_t>(lines[row].style)], 0, nullptr);
  }
  wrefresh(stdscr);
}

int Terminal::read_key(std::chrono::milliseconds patience) {
  if (const int code = wgetch(stdscr); code != ERR) return translate_key(code);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  poll(&input, 1, static_cast<int>(patience.count()));
  if (is_asked_to_quit || (input.revents & (POLLHUP | POLLERR)) != 0) return kQuit;
  return translate_key(wgetch(stdscr));
}

}  // namespace mprofiler::analyzer::top
