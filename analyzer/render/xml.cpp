#include "analyzer/render/xml.h"

#include <absl/strings/str_replace.h>

#include "logformat/support/text.h"

namespace mprofiler::analyzer {

std::string xml_text(std::string_view text) {
  return absl::StrReplaceAll(printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace mprofiler::analyzer
