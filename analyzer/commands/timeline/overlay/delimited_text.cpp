#include "analyzer/commands/timeline/overlay/delimited_text.h"

#include <iconv.h>

#include <algorithm>
#include <optional>
#include <tuple>

#include "analyzer/commands/timeline/overlay/cells.h"
#include "logformat/support/error.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

std::optional<std::string> converted(std::string_view bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;
  std::string text(bytes.size() * 3, '\0');
  char *in = const_cast<char*>(bytes.data()), *out = text.data();
  size_t in_left = bytes.size(), out_left = text.size();
  const bool is_valid = iconv(converter, &in, &in_left, &out, &out_left) != static_cast<size_t>(-1);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return is_valid ? std::optional(std::move(text)) : std::nullopt;
}

void replace_every(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (size_t at = 0; (at = text.find(from, done)) != std::string::npos; done = at + from.size()) {
    result.append(text, done, at - done).append(to);
  }
  if (done > 0) text = result.append(text, done);
}

// As UTF-8, with plain spaces and line feeds.
std::string decoded(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0")) {
    throw Error("it is a workbook or an archive; save the sheet as CSV");
  }
  const bool is_little = bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[0] != 0 && bytes[1] == 0);
  const bool is_big = bytes.starts_with("\xfe\xff") || (bytes.size() > 1 && bytes[0] == 0 && bytes[1] != 0);
  std::optional<std::string> text = converted(bytes, is_little ? "UTF-16LE" : is_big ? "UTF-16BE" : "UTF-8");
  if (!text) text = converted(bytes, "WINDOWS-1252");
  if (!text) text = bytes;
  text->erase(text->find_last_not_of(std::string_view("\0\x1a", 2)) + 1);
  if (text->find('\0') != std::string::npos) throw Error("it is not a text file; give a CSV file");
  static constexpr std::pair<std::string_view, std::string_view> kPlainer[] = {
      {"\r\n", "\n"},  {"\r", "\n"},    {"\ufeff", ""},  {"\u200b", ""},
      {"\u00a0", " "}, {"\u202f", " "}, {"\u2009", " "}, {"\u2019", "'"}};
  for (const auto& [from, to] : kPlainer) replace_every(*text, from, to);
  return *text;
}

// Removes a quoted cell from the start of `text`. A quote that is never closed is an ordinary character.
std::optional<std::string> take_quoted(std::string_view& text, size_t& line) {
  constexpr size_t kLongestQuoted = 4096;
  const size_t open = text.starts_with("=\"") ? 1 : 0;
  if (text.size() <= open || text[open] != '"') return std::nullopt;
  std::string cell;
  for (size_t at = open + 1; at < std::min(text.size(), kLongestQuoted); ++at) {
    const bool is_quote = text[at] == '"';
    if (is_quote) ++at;
    if (is_quote && (at == text.size() || text[at] != '"')) {
      text.remove_prefix(at);
      line += std::ranges::count(cell, '\n');
      std::ranges::replace(cell, '\n', ' ');
      return cell;
    }
    cell += text[at];
  }
  return std::nullopt;
}

std::vector<TextRow> split_rows(std::string_view text, char delimiter, size_t most) {
  const std::string ends = delimiter == ' ' ? " \t\n" : std::string{delimiter, '\n'};
  const auto skip_blanks = [&] {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(delimiter == '\t' ? " " : " \t")));
  };
  std::vector<TextRow> rows;
  for (size_t line = 1; !text.empty() && rows.size() < most; ++line) {
    TextRow row{line};
    skip_blanks();
    row.is_comment = text.starts_with('#') && text.size() > 1 && text[1] != (delimiter == ' ' ? '\n' : delimiter);
    if (row.is_comment) text.remove_prefix(1);
    for (bool has_more = true; has_more;) {
      skip_blanks();
      std::string cell = row.is_comment ? "" : take_quoted(text, line).value_or("");
      const size_t end = std::min(text.size(), text.find_first_of(ends));
      row.cells.emplace_back(trim(cell.append(text.substr(0, end))));
      has_more = end < text.size() && text[end] != '\n';
      text.remove_prefix(std::min(text.size(), end + 1));
    }
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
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
  const std::string text = decoded(bytes);
  // The one that yields the most rows of data. A comma and a space also occur inside cells, so they must win clearly.
  constexpr size_t kRowsToTry = 200;
  DelimitedText best;
  ptrdiff_t most_rows = 0;
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    const ptrdiff_t rows = std::ranges::count_if(split_rows(text, delimiter, kRowsToTry),
                                                 [](const TextRow& row) { return count_data_cells(row) >= 2; });
    if (2 * rows > 3 * most_rows) std::tie(best.delimiter, most_rows) = std::pair(delimiter, rows);
  }
  best.rows = split_rows(text, best.delimiter, SIZE_MAX);
  return best;
}

}  // namespace mprofiler::analyzer
