// Files that people type. Whatever editor saved them, a reader sees trimmed UTF-8 lines without comments, and every
// complaint about one starts with its file and number. Boost's settings parser is not used: it tells no line numbers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/trace/basics.h"

namespace mprofiler::analyzer {

// UTF-8, UTF-16 or Windows-1252 as UTF-8, with line feeds and no invisible marks. Nothing if the bytes are not text.
std::optional<std::string> decode_text(std::string_view bytes);

// Replaces the special spaces and the apostrophe that spreadsheets and word processors write.
std::string with_plain_punctuation(const std::string& text);

// The decoded file. `kind` names the file in messages: "the budget file". Throws Error.
std::string read_text_file(const std::string& path, const std::string& kind);

// Calls `visit(text, number)` for each line that is not blank. A # starts a comment at the start of a line or after a
// blank, so `mark:round#2` stays whole. An Error from `visit` is thrown again with "PATH:NUMBER: " before it.
void for_each_setting_line(const std::string& path, const std::string& kind,
                           FunctionRef<void(const std::string&, size_t)> visit);

// Trimmed, and without a pair of quotes around it.
std::string unquoted(std::string_view text);

// Lower case, with _ for each - and blank: the form in which typed names are compared.
std::string normalized_name(std::string_view text);

// "; did you mean 'NAME'?" for the closest of `names`, or nothing if none is close.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

// The rest reads the files of --suppressions and --alloc-fn-file, and throws Error.

// The pattern of a `leak:PATTERN` line; nothing for a line of another kind.
std::optional<std::string> leak_pattern(const std::string& line);

// The patterns of files of `leak:PATTERN` lines.
std::vector<std::string> read_suppressions(const std::vector<std::string>& paths);

// The patterns of files with one on each line.
std::vector<std::string> read_wrappers(const std::vector<std::string>& paths);

}  // namespace mprofiler::analyzer
