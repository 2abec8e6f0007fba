#include "analyzer/render/xml.h"

#include "logformat/support/text.h"

namespace mprofiler::analyzer {

std::string xml_text(std::string_view text) {
  // U+FFFE and U+FFFF are valid UTF-8, but XML has no way to write them.
  static constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {{"&", "&amp;"},
                                                                               {"<", "&lt;"},
                                                                               {">", "&gt;"},
                                                                               {"\"", "&quot;"},
                                                                               {"'", "&#39;"},
                                                                               {"\xef\xbf\xbe", "\\xef\\xbf\\xbe"},
                                                                               {"\xef\xbf\xbf", "\\xef\\xbf\\xbf"}};
  const std::string line = printable(text);
  std::string escaped;
  for (std::string_view rest = line; !rest.empty();) {
    std::pair found(rest.substr(0, 1), rest.substr(0, 1));
    for (const auto& escape : kEscapes) {
      if (rest.starts_with(escape.first)) found = escape;
    }
    escaped += found.second;
    rest.remove_prefix(found.first.size());
  }
  return escaped;
}

}  // namespace mprofiler::analyzer
