#include "tracer/symbols/perf_map.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "logformat/support/text.h"

namespace mprofiler::tracer {
namespace {

std::optional<uint64_t> take_hex_word(std::string_view& line) {
  if (line.starts_with("0x")) line.remove_prefix(2);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number, 16);
  line.remove_prefix(end - line.data());
  if (error != std::errc() || !line.starts_with(' ')) return std::nullopt;
  line = trim(line);
  return number;
}

}  // namespace

std::vector<std::string_view> names_in_perf_map(std::string_view map, std::span<const GeneratedAddress> addresses) {
  std::vector<std::string_view> names(addresses.size());
  // A last line without its end is still being written.
  for (size_t at = 0, end = 0; (end = map.find('\n', at)) != map.npos; at = end + 1) {
    std::string_view line = map.substr(at, end - at);
    const auto start = take_hex_word(line), size = start ? take_hex_word(line) : std::nullopt;
    if (!size) continue;
    auto found = std::ranges::lower_bound(addresses, *start, {}, &GeneratedAddress::address);
    for (; found != addresses.end() && found->address - *start < *size; ++found) {
      std::string_view& name = names[found - addresses.begin()];
      if (at < found->map_bytes || name.empty()) name = line;
    }
  }
  return names;
}

// "JS:*handle /srv/app.js:12:17", where the sign after the colon tells how far the function was optimised.
logformat::SourceLocation location_of_generated(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find(':'));
  const size_t space = name.find(" /") != name.npos ? name.find(" /") : name.rfind(' ');
  constexpr std::string_view kOfV8[] = {"JS", "LazyCompile", "Function", "InterpretedFunction", "Script", "Eval"};
  if (std::ranges::count(kOfV8, kind) == 0 || space == name.npos) return {.function = std::string(name)};

  std::string_view function = name.substr(kind.size() + 1, space - kind.size() - 1), file = name.substr(space + 1);
  function.remove_prefix(std::min(function.find_first_not_of("*~^+'"), function.size()));
  // The line is where the function starts, not where it makes the call. So it only serves to name an anonymous one.
  std::string_view line;
  for (size_t colon = 0;
       (colon = file.find_last_not_of("0123456789")) + 1 < file.size() && colon != file.npos && file[colon] == ':';) {
    line = file.substr(colon + 1);
    file = file.substr(0, colon);
  }
  return {.function = function.empty() ? "anonymous@" + std::string(line) : std::string(function),
          .file = std::string(file)};
}

}  // namespace mprofiler::tracer
