#pragma once

#include <string>
#include <vector>

namespace mprofiler::analyzer {

// Text in aligned columns, indented by two spaces.
struct Table {
  std::string alignments;  // one letter for each column: l or r
  std::vector<std::vector<std::string>> rows;

  void add(std::vector<std::string> cells) { rows.push_back(std::move(cells)); }
  bool empty() const { return rows.empty(); }
  std::string text() const;
};

// Adds an item to a list such as "a, b".
inline void append_listed(std::string& list, std::string_view item, std::string_view separator = ", ") {
  list.append(list.empty() ? "" : separator).append(item);
}

// Breaks a paragraph into lines of at most 100 columns, each indented and ended.
std::string wrap_paragraph(const std::string& text, size_t indent = 0);

}  // namespace mprofiler::analyzer
