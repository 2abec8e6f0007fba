#include "analyzer/commands/typed_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <numeric>

#include "logformat/support/error.h"
#include "logformat/support/file.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer::check {
namespace {

void replace_all(std::string& text, std::string_view old_part, std::string_view new_part) {
  std::string result;
  size_t start = 0;
  for (size_t at = 0; (at = text.find(old_part, start)) != std::string::npos; start = at + old_part.size()) {
    result.append(text, start, at - start).append(new_part);
  }
  text = result.append(text, start);
}

std::optional<std::string> from_utf16(std::string bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(2 * bytes.size(), '\0');
  char *in = bytes.data(), *out = text.data();
  size_t in_left = bytes.size(), out_left = text.size();
  const bool converted = iconv(converter, &in, &in_left, &out, &out_left) != SIZE_MAX;
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return converted ? std::optional(text) : std::nullopt;
}

std::string_view without_comment(std::string_view line) {
  for (size_t at = 0; (at = line.find('#', at)) != line.npos; ++at) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  }
  return line;
}

size_t edit_distance(std::string_view one, std::string_view other) {
  std::vector<size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (letter == other[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1, replaced}));
    }
  }
  return row.back();
}

}  // namespace

std::string read_text_file(const std::string& path, const std::string& kind) {
  std::optional<std::string> text = read_file(path);
  if (!text) throw_errno(fmt::format("cannot read {} {}", kind, path));
  if (text->starts_with("\xff\xfe") || text->starts_with("\xfe\xff")) text = from_utf16(*text);
  if (!text || text->find('\0') != std::string::npos) {
    throw Error(fmt::format("{} {} is not text; save it as UTF-8", kind, path));
  }
  // Joining files leaves byte-order marks in the middle too.
  replace_all(*text, "\ufeff", "");
  return *text;
}

void for_each_typed_line(const std::string& path, const std::string& kind,
                         FunctionRef<void(const std::string&, size_t)> visit) {
  std::string text = read_text_file(path, kind);
  replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  // What copying from a web page or a word processor brings along.
  static constexpr std::pair<const char*, const char*> kLookalikes[] = {
      {"\u00a0", " "},  {"\u202f", " "}, {"\u200b", ""}, {"\u201c", "\""},
      {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"}};
  for (const auto& [fancy, plain] : kLookalikes) replace_all(text, fancy, plain);

  size_t number = 1;
  for (size_t start = 0; start < text.size(); ++number) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string line(trim(without_comment(std::string_view(text).substr(start, end - start))));
    start = end + 1;
    try {
      if (!line.empty()) visit(line, number);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", path, number, error.what()));
    }
  }
}

std::string unquoted(std::string_view text) {
  text = trim(text);
  const bool is_quoted = text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return std::string(is_quoted ? trim(text.substr(1, text.size() - 2)) : text);
}

std::string folded_name(std::string_view text) {
  std::string name;
  for (const unsigned char letter : trim(text)) {
    name += letter == '-' || letter == ' ' ? '_' : static_cast<char>(std::tolower(letter));
  }
  return name;
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  const std::string* closest = nullptr;
  size_t least = std::min<size_t>(typed.size() / 2, 3) + 1;
  for (const std::string& name : names) {
    if (name.size() > typed.size() + least || typed.size() > name.size() + least) continue;
    if (const size_t distance = edit_distance(typed, name); distance < least) {
      closest = &name;
      least = distance;
    }
  }
  return closest == nullptr ? "" : fmt::format("; did you mean '{}'?", *closest);
}

}  // namespace mprofiler::analyzer::check
