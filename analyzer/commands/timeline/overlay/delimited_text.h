// A file as rows of cells, whatever its encoding, line ends and delimiter.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mprofiler::analyzer {

struct TextRow {
  size_t line = 0;  // from 1
  bool is_comment = false;
  std::vector<std::string> cells;  // trimmed and without quotes

  // Empty beyond the row's end.
  std::string at(size_t column) const { return column < cells.size() ? cells[column] : ""; }
};

struct DelimitedText {
  char delimiter = ',';       // a space stands for any run of blanks
  std::vector<TextRow> rows;  // without empty ones
};

// How many of its cells are numbers, dates or times.
size_t count_data_cells(const TextRow& row);

// Throws Error for what is not text.
DelimitedText split_delimited(std::string_view bytes);

}  // namespace mprofiler::analyzer
