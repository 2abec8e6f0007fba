#include "analyzer/replay/moment.h"

#include <fmt/core.h>

#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {

MomentSpec MomentSpec::parse(std::string_view text) {
  if (text == "sustained") return {Kind::sustained};
  if (text == "peak") return {Kind::peak};
  if (text == "worst") return {Kind::worst};
  if (text == "exit" || text == "end") return {Kind::exit};
  if (text.starts_with("mark:")) return {.kind = Kind::mark, .mark = printable(text.substr(5))};
  if (text.starts_with("event:"))
    return {Kind::event, static_cast<uint64_t>(parse_integer(text.substr(6), 0, INT64_MAX))};
  try {
    return {Kind::time, parse_duration(text)};
  } catch (const Error&) {
    throw Error(fmt::format(
        "'{}' is not a moment; use sustained, peak, worst, exit, mark:NAME, event:N, or a time such as 1.5s",
        printable(text)));
  }
}

std::string MomentSpec::text() const {
  if (kind == Kind::sustained) return "sustained";
  if (kind == Kind::mark) return "mark:" + mark;
  if (kind == Kind::event) return fmt::format("event:{}", number);
  if (kind == Kind::time) return fmt::format("{}s", static_cast<double>(number) / 1e9);
  return kind == Kind::peak ? "peak" : kind == Kind::worst ? "worst" : "exit";
}

}  // namespace mprofiler::analyzer
