// The rows of a file that hold data, with the names and the numbers of their columns.
#pragma once

#include "analyzer/commands/timeline/overlay/cells.h"
#include "analyzer/commands/timeline/overlay/delimited_text.h"

namespace mprofiler::analyzer {

struct NumberColumn {
  std::vector<std::optional<long double>> values;  // by row
  std::string unit;                                // of its cells: "ns", "bytes", "%", another or none
};

class DataTable {
 public:
  enum class Content { other, numbers, dates, times, dates_and_times };

  // Throws Error if there is not a table in it.
  DataTable(DelimitedText text, std::optional<char> decimal);

  size_t width() const { return names_.size(); }
  // From the header, or "column 2".
  const std::string& name(size_t column) const { return names_[column]; }
  // What most of its cells are.
  Content content(size_t column) const { return contents_[column]; }
  // All after the header, which may include a footer.
  const std::vector<TextRow>& rows() const { return rows_; }

  // By name or by number from 1. Throws Error, listing the names.
  size_t find_column(const std::string& name) const;
  // Throws Error if a number can be read in two ways.
  NumberColumn numbers(size_t column) const;

 private:
  void classify_columns(const std::vector<TextRow>& rows);
  bool is_data(const TextRow& row) const;
  bool is_damaged_data(const TextRow& row, const TextRow* above) const;
  bool has_only_whole_numbers() const;
  void name_columns(std::vector<TextRow> above);
  char decimal_of(size_t column) const;

  char delimiter_;
  std::optional<char> given_decimal_;
  std::vector<std::string> names_;
  std::vector<Content> contents_;
  std::vector<TextRow> rows_;
  std::vector<std::optional<char>> shown_decimals_;  // by column
};

}  // namespace mprofiler::analyzer
