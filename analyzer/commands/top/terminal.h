// The whole terminal, through ncurses. It is restored when this is destroyed.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

struct screen;

namespace mprofiler::analyzer::top {

// A character is its own code.
enum Key : int { kNoKey = -1, kEnter = '\n', kEscape = 27, kUp = 1000, kDown, kPageUp, kPageDown, kHome, kEnd, kQuit };

struct ScreenLine {
  enum class Style { plain, bold, inverse };
  std::string text;
  Style style = Style::plain;
};

class Terminal {
 public:
  // Null unless both input and output are a terminal that can move its cursor.
  static std::unique_ptr<Terminal> open();
  ~Terminal();

  size_t width() const;
  size_t height() const;
  bool has_unicode() const;

  // Lines that are too long are cut.
  void draw(const std::vector<ScreenLine>& lines);
  // kQuit after Ctrl-C, a request to terminate, or the terminal's end. A resize gives kNoKey.
  int read_key(std::chrono::milliseconds patience);

 private:
  explicit Terminal(::screen* screen) : screen_(screen) {}

  ::screen* screen_;
};

}  // namespace mprofiler::analyzer::top
