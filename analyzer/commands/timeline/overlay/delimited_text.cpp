#include "analyzer/commands/timeline/overlay/delimited_text.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <boost/tokenizer.hpp>

#include "analyzer/commands/text_file.h"
#include "analyzer/commands/timeline/overlay/cells.h"
#include "logformat/support/error.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

bool has_open_quote(const std::string& line) { return std::ranges::count(line, '"') % 2 == 1; }

// A quote that is never closed, as in 5" disk, is an ordinary character.
std::vector<std::string> split_cells(const std::string& line, char delimiter) {
  // The tokenizer knows no doubled quote, so it gets an escaped one. Decoded text holds no carriage return.
  const bool has_quotes = !has_open_quote(line);
  const std::string escaped = has_quotes ? absl::StrReplaceAll(line, {{"\"\"", "\r\""}, {"=\"", "\""}}) : line;
  const boost::escaped_list_separator<char> separator("\r", delimiter == ' ' ? " \t" : std::string{delimiter},
                                                      has_quotes ? "\"" : "");
  std::vector<std::string> cells;
  for (const std::string& cell : boost::tokenizer<boost::escaped_list_separator<char>>(escaped, separator)) {
    if (delimiter != ' ' || !cell.empty()) cells.emplace_back(trim(cell) == "\"" ? "" : trim(cell));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::vector<TextRow> split_rows(const std::vector<std::string>& lines, char delimiter, size_t most) {
  constexpr ptrdiff_t kMostLinesOfCell = 50;
  std::vector<TextRow> rows;
  for (auto line = lines.begin(); line != lines.end() && rows.size() < most; ++line) {
    TextRow row{.line = static_cast<size_t>(line - lines.begin() + 1)};
    std::string text = *line;
    row.is_comment = trim(text).starts_with('#') && (delimiter == ' ' || text[text.find('#') + 1] != delimiter);
    if (row.is_comment) text.erase(0, text.find('#') + 1);
    // A cell that starts with a quote may go on in the next lines.
    if (!row.is_comment && has_open_quote(text) && absl::StrContains(delimiter + text, std::string{delimiter, '"'})) {
      const auto limit = line + std::min(kMostLinesOfCell, lines.end() - line);
      const auto last = std::find_if(line + 1, limit, has_open_quote);
      if (last != limit) text = absl::StrJoin(std::exchange(line, last), last + 1, " ");
    }
    row.cells = split_cells(text, delimiter);
    if (!row.cells.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace

size_t count_data_cells(const TextRow& row) {
  if (row.is_comment) return 0;
  return std::ranges::count_if(
      row.cells, [](const std::string& cell) { return parse_number_cell(cell) || parse_clock_cell(cell, 0); });
}

DelimitedText split_delimited(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0")) {
    throw Error("it is a workbook or an archive; save the sheet as CSV");
  }
  const std::optional<std::string> text = decode_text(bytes);
  if (!text) throw Error("it is not a text file; give a CSV file");
  const std::vector<std::string> lines = absl::StrSplit(with_plain_punctuation(*text), '\n');
  // The one that yields the most rows of data. A comma and a space also occur inside cells, so they must win clearly.
  constexpr size_t kRowsToTry = 200;
  DelimitedText best;
  ptrdiff_t most_rows = 0;
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    const ptrdiff_t rows = std::ranges::count_if(split_rows(lines, delimiter, kRowsToTry),
                                                 [](const TextRow& row) { return count_data_cells(row) >= 2; });
    if (2 * rows > 3 * most_rows) std::tie(best.delimiter, most_rows) = std::pair(delimiter, rows);
  }
  best.rows = split_rows(lines, best.delimiter, SIZE_MAX);
  return best;
}

}  // namespace mprofiler::analyzer
