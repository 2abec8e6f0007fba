#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mprofiler {

std::string_view trim(std::string_view text);

// Nothing if `bytes` are not valid in `encoding`, which is a name that iconv knows, such as "UTF-16".
std::optional<std::string> to_utf8(std::string_view bytes, const char* encoding);

// Valid UTF-8 on one line that no terminal acts on: control characters and stray bytes become \xNN.
// Applying it twice changes nothing more.
std::string printable(std::string_view text);

// A command as it could be typed into a shell, printable.
std::string quote_command(const std::vector<std::string>& words);

}  // namespace mprofiler
