// The nodes of a map are scattered among strings that are then freed. Culprit: index_word.
// "fixed": fill the map first.
#include <map>
#include <string>
#include <vector>

#include "../fragmentation/probe.h"

constexpr int kWords = 8192, kLinesPerWord = 12, kLineSize = 320;

SITE void index_word(std::map<int, int>& index, int word) { index[word] = word; }
SITE void read_line(std::vector<std::string>& lines) { lines.emplace_back(kLineSize, 'x'); }

int main(int /*argc*/, char** argv) {
  std::map<int, int> index;
  for (int word = 0; has_flag(argv, "fixed") != 0 && word < kWords; ++word) index_word(index, word);
  {
    std::vector<std::string> lines;
    lines.reserve(size_t{kWords} * kLinesPerWord);
    for (int word = 0; word < kWords; ++word) {
      for (int line = 0; line < kLinesPerWord; ++line) read_line(lines);
      index_word(index, word);
    }
  }
  report(argv, 0);
}
