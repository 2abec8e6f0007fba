#pragma once

#include <string>
#include <string_view>

namespace mprofiler::analyzer {

// Any bytes as one line of text that is safe in an XML element and in a quoted attribute.
std::string xml_text(std::string_view text);

}  // namespace mprofiler::analyzer
