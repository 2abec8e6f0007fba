#include "analyzer/render/table.h"

#include <algorithm>
#include <sstream>

namespace mprofiler::analyzer {
namespace {

size_t columns_of(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string Table::text() const {
  std::vector<size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), columns_of(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - columns_of(row[column]), ' ');
      line += "  ";
      line += alignments[column] == 'r' ? padding + row[column] : row[column] + padding;
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

std::string wrap_paragraph(const std::string& text, size_t indent) {
  constexpr size_t kWidth = 100;
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) {
    // A size stays on one line with its unit.
    const bool is_unit = !words.empty() && word.size() >= 3 && word.compare(1, 2, "iB") == 0;
    if (is_unit) words.back() += ' ' + word;
    if (!is_unit) words.push_back(word);
  }
  std::string wrapped, line;
  for (const std::string& word : words) {
    if (!line.empty() && columns_of(line) + 1 + columns_of(word) > kWidth) {
      wrapped += line + '\n';
      line.clear();
    }
    line.append(line.empty() ? indent : 1, ' ') += word;
  }
  return wrapped + line + '\n';
}

}  // namespace mprofiler::analyzer
