#include "analyzer/commands/text_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "logformat/support/error.h"
#include "logformat/support/file.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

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

std::optional<std::string> decode_text(std::string_view bytes) {
  // Without a byte-order mark, UTF-16 shows in the zero byte of its first character.
  const size_t zero = bytes.substr(0, 2).find('\0');
  const char* encoding = bytes.starts_with("\xff\xfe") || zero == 1   ? "UTF-16LE"
                         : bytes.starts_with("\xfe\xff") || zero == 0 ? "UTF-16BE"
                                                                      : "UTF-8";
  std::optional<std::string> decoded = to_utf8(bytes, encoding);
  std::string text = decoded ? std::move(*decoded) : to_utf8(bytes, "WINDOWS-1252").value_or(std::string(bytes));
  // Old Windows tools end a file with Ctrl-Z, and joining files leaves byte-order marks in the middle.
  text.erase(text.find_last_not_of(std::string_view("\0\x1a", 2)) + 1);
  if (text.empty() != bytes.empty() || text.find('\0') != std::string::npos) return std::nullopt;
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\ufeff", ""}, {"\u200b", ""}});
}

std::string with_plain_punctuation(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\u00a0", " "}, {"\u202f", " "}, {"\u2009", " "}, {"\u2019", "'"}});
}

std::string read_text_file(const std::string& path, const std::string& kind) {
  const std::optional<std::string> bytes = read_file(path);
  if (!bytes) throw_errno(fmt::format("cannot read {} {}", kind, path));
  if (auto text = decode_text(*bytes)) return *text;
  throw Error(fmt::format("{} {} is not text; save it as UTF-8", kind, path));
}

void for_each_setting_line(const std::string& path, const std::string& kind,
                           FunctionRef<void(const std::string&, size_t)> visit) {
  const std::string text = absl::StrReplaceAll(with_plain_punctuation(read_text_file(path, kind)),
                                               {{"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}});
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (size_t number = 1; number <= lines.size(); ++number) {
    const std::string line(trim(without_comment(lines[number - 1])));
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

std::string normalized_name(std::string_view text) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(std::string(trim(text))), {{"-", "_"}, {" ", "_"}});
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

std::optional<std::string> leak_pattern(const std::string& line) {
  const size_t colon = line.find(':');
  if (colon == std::string::npos || normalized_name(line.substr(0, colon)) != "leak") return std::nullopt;
  if (line.compare(colon, 2, "::") == 0) return std::nullopt;
  std::string pattern = unquoted(line.substr(colon + 1));
  if (pattern.empty()) throw Error("'leak:' has no pattern; name a function, a source file or a library after it");
  return pattern;
}

std::vector<std::string> read_suppressions(const std::vector<std::string>& paths) {
  std::vector<std::string> patterns;
  for (const std::string& path : paths) {
    for_each_setting_line(path, "the suppression file", [&](const std::string& line, size_t) {
      const auto pattern = leak_pattern(line);
      if (!pattern) throw Error(fmt::format("'{}' is not a suppression; write leak:PATTERN", line));
      patterns.push_back(*pattern);
    });
  }
  return patterns;
}

std::vector<std::string> read_wrappers(const std::vector<std::string>& paths) {
  std::vector<std::string> patterns;
  for (const std::string& path : paths) {
    for_each_setting_line(path, "the --alloc-fn file", [&](const std::string& line, size_t) {
      if (leak_pattern(line)) throw Error(fmt::format("'{}' belongs in a file for --suppressions", line));
      // Lines that were copied from a command line or a budget file would match nothing, without a word.
      const bool has_key = line.find('=') != std::string::npos && line.find("operator") == std::string::npos;
      if (line.starts_with('-') || has_key) {
        throw Error(fmt::format("'{}' is not a function name; write just one pattern on each line", line));
      }
      patterns.push_back(unquoted(line));
    });
  }
  return patterns;
}

}  // namespace mprofiler::analyzer
