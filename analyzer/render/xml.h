#pragma once

#include <absl/strings/str_replace.h>

#include "logformat/support/text.h"

namespace mprofiler::analyzer {

// Any bytes as one line of text that is safe in an XML element and in a quoted attribute.
inline std::string xml_text(std::string_view text) {
  return absl::StrReplaceAll(printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace mprofiler::analyzer
