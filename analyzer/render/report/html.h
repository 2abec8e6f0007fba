// The page itself. Nothing of a trace enters it except as base64, so no name in a trace can become markup.
#pragma once

#include <string>
#include <string_view>

namespace mprofiler::analyzer {

// The element that holds a packed part. `name` must not come from the trace.
std::string part_element(std::string_view name, std::string_view packed);

// Without `elements`, the page asks its server for the parts.
std::string page_html(std::string_view elements);

}  // namespace mprofiler::analyzer
