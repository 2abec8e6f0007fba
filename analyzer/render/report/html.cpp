#include "analyzer/render/report/html.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

// The bundle of analyzer/page; see analyzer/CMakeLists.txt.
extern "C" const char mprofiler_page_script[], mprofiler_page_style[];

namespace mprofiler::analyzer {

std::string part_element(std::string_view name, std::string_view packed) {
  return fmt::format("<script type=\"application/octet-stream\" id=\"part/{}\">{}</script>\n", name,
                     absl::Base64Escape({packed.data(), packed.size()}));
}

std::string page_html(std::string_view elements) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; connect-src {}">
<title>mprofiler report</title>
<link rel="icon" href="data:,">
<style>{}</style>
</head>
<body>
<noscript>This report needs JavaScript. `manalyze summary TRACE` gives its findings as text.</noscript>
{}<script>{}</script>
</body>
</html>
)",
                     elements.empty() ? "'self'" : "'none'", static_cast<const char*>(mprofiler_page_style), elements,
                     static_cast<const char*>(mprofiler_page_script));
}

}  // namespace mprofiler::analyzer
