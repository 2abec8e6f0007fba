#include "analyzer/commands/top/live_screen.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "analyzer/commands/top/outside_mark.h"
#include "analyzer/commands/top/picture_output.h"
#include "analyzer/commands/top/process_watch.h"

namespace mprofiler::analyzer::top {
namespace {

using Style = ScreenLine::Style;
using namespace std::chrono_literals;

std::vector<std::string> split_lines(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

// The selected row of a list, and the first that is in view.
struct Cursor {
  size_t row = 0, first = 0;

  void keep_within(size_t rows, size_t room) {
    row = std::min<size_t>(row, minus_or_zero(rows, 1));
    first = std::min<size_t>({std::max<size_t>(first, minus_or_zero(row + 1, room)), row, minus_or_zero(rows, room)});
  }
};

// After a new picture, the cursor stays on the same item. At the top of the list it stays there.
template <class Row, class Key>
void follow_row(Cursor& cursor, const std::vector<Row>& before, const std::vector<Row>& after, Key Row::*key) {
  if (cursor.row == 0 || cursor.row >= before.size()) return;
  const auto found = std::ranges::find(after, before[cursor.row].*key, key);
  if (found != after.end()) cursor.row = found - after.begin();
}

class LiveScreen {
 public:
  LiveScreen(Terminal& terminal, PictureFeed& feed, Order order) : terminal_(terminal), feed_(feed), order_(order) {}

  void run() {
    for (int key = kNoKey; key != kQuit && key != 'q'; key = terminal_.read_key(50ms)) {
      if (key != kNoKey && picture_) answer(key);
      take_news();
      terminal_.draw(picture_ ? lines()
                              : std::vector<ScreenLine>{{fmt::format("Reading the trace so far: {:.0f}%; q quits",
                                                                     100 * feed_.progress())}});
    }
  }

 private:
  enum class View { sites, processes, stack };

  // In place of the keys, for a few seconds.
  void say(std::string message) {
    message_ = std::move(message);
    message_ends_ = std::chrono::steady_clock::now() + 5s;
  }

  void take_news() {
    if (marking_.valid() && marking_.wait_for(0s) == std::future_status::ready) say(marking_.get());
    if (std::optional<Picture> next = feed_.take(0ms)) held_ = std::move(next);
    if (!held_ || is_paused_) return;
    sort_sites(held_->sites, order_);
    if (picture_) {
      follow_row(site_cursor_, picture_->sites, held_->sites, &SiteRow::name);
      follow_row(process_cursor_, picture_->processes, held_->processes, &ProcessRow::pid);
    }
    picture_ = std::exchange(held_, std::nullopt);
  }

  Cursor& cursor() {
    return view_ == View::sites ? site_cursor_ : view_ == View::processes ? process_cursor_ : stack_cursor_;
  }

  void answer(int key) {
    constexpr std::pair<char, Order> kOrders[] = {
        {'l', &SiteRow::live}, {'g', &SiteRow::growth}, {'s', &SiteRow::since_mark}, {'w', &SiteRow::waste}};
    message_.clear();
    for (const auto& [letter, order] : kOrders) {
      if (key == letter) sort_by(order);
    }
    size_t& row = cursor().row;
    if (key == kUp || key == 'k') row = minus_or_zero(row, 1);
    if (key == kDown || key == 'j') ++row;
    if (key == kPageUp) row = minus_or_zero(row, room_);
    if (key == kPageDown) row += room_;
    if (key == kHome) row = 0;
    if (key == kEnd) row = SIZE_MAX;
    if (key == kEnter) open_selected();
    if (key == kEscape) view_ = View::sites;
    if (key == 'p') view_ = view_ == View::processes ? View::sites : View::processes;
    if (key == 'a') show_process(std::nullopt);
    if (key == ' ') is_paused_ = !is_paused_;
    if (key == 'm') set_mark();
  }

  void sort_by(Order order) {
    if (order == &SiteRow::since_mark && picture_->mark.empty()) {
      say("Set a mark with m first.");
      return;
    }
    sort_sites(picture_->sites, order_ = order);
    site_cursor_ = {};
    view_ = View::sites;
  }

  void open_selected() {
    if (view_ == View::processes && process_cursor_.row < picture_->processes.size()) {
      show_process(picture_->processes[process_cursor_.row].pid);
    } else if (view_ == View::sites && site_cursor_.row < picture_->sites.size()) {
      const SiteRow& site = picture_->sites[site_cursor_.row];
      stack_ = "Stack of " + site.name + '\n' + site.stack;
      stack_cursor_ = {};
      view_ = View::stack;
    } else {
      view_ = View::sites;
    }
  }

  void show_process(std::optional<uint32_t> pid) {
    feed_.choose_process(pid);
    is_paused_ = false;
    site_cursor_ = {};
    view_ = View::sites;
  }

  void set_mark() {
    if (picture_->state != RecordingState::under_way || !picture_->process || picture_->process->has_ended) {
      say("A mark needs a process that is being recorded.");
      return;
    }
    say("Setting a mark...");
    if (marking_.valid()) return;
    uint32_t last = 0;
    if (!picture_->mark.empty() && absl::SimpleAtoi(picture_->mark.substr(kMarkPrefix.size()), &last))
      marks_ = std::max(marks_, last);
    marking_ = std::async(std::launch::async, set_outside_mark, picture_->process->pid,
                          fmt::format("{}{}", kMarkPrefix, ++marks_));
  }

  std::string last_line() const {
    if (!message_.empty() && std::chrono::steady_clock::now() < message_ends_) return message_;
    if (is_paused_) return "Paused, while the recording goes on.  Space resume  q quit";
    if (view_ == View::processes) return "Enter show this process  a always show the largest  Esc back  q quit";
    if (view_ == View::stack) return "Up, Down scroll  Esc back  q quit";
    return fmt::format("Sort: l g {}w  Enter stack  p processes  Space pause  m mark  q quit",
                       picture_->mark.empty() ? "" : "s ");
  }

  std::vector<ScreenLine> lines() {
    // In a low window the ledger gives way to the list.
    constexpr size_t kLeastList = 6, kUsualWidth = 80;
    const size_t height = terminal_.height();
    std::string above = heading_text(*picture_) + trend_chart(*picture_, terminal_.width(), terminal_.has_unicode());
    const std::string of_process = picture_->ledger_text + fastest_growth_text(*picture_);
    if (view_ == View::sites && split_lines(above + of_process).size() + kLeastList <= height) above += of_process;
    std::vector<ScreenLine> all;
    for (const std::string& line : split_lines(above)) all.push_back({line, all.empty() ? Style::bold : Style::plain});
    all.resize(std::clamp<size_t>(minus_or_zero(height, kLeastList), 1, all.size() + 1));

    const std::vector<std::string> list =
        split_lines(view_ == View::sites ? site_table(*picture_, order_, SIZE_MAX, terminal_.width() < kUsualWidth)
                    : view_ == View::processes ? process_table(*picture_)
                                               : stack_);
    all.push_back({list.front(), Style::bold});
    room_ = minus_or_zero(height, all.size() + 1);
    Cursor& place = cursor();
    place.keep_within(list.size() - 1, room_);
    for (size_t row = place.first; row + 1 < list.size() && row < place.first + room_; ++row) {
      all.push_back({list[row + 1], row == place.row ? Style::inverse : Style::plain});
    }
    all.resize(std::max<size_t>(minus_or_zero(height, 1), 1));
    all.push_back({last_line(), Style::inverse});
    return all;
  }

  Terminal& terminal_;
  PictureFeed& feed_;
  Order order_;
  std::optional<Picture> picture_, held_;  // shown, and kept back by a pause
  View view_ = View::sites;
  Cursor site_cursor_, process_cursor_, stack_cursor_;
  size_t room_ = 0;  // for rows of the list
  std::string stack_, message_;
  std::chrono::steady_clock::time_point message_ends_;
  bool is_paused_ = false;
  uint32_t marks_ = 0;
  std::future<std::string> marking_;
};

}  // namespace

void run_live_screen(Terminal& terminal, PictureFeed& feed, Order order) { LiveScreen(terminal, feed, order).run(); }

}  // namespace mprofiler::analyzer::top
