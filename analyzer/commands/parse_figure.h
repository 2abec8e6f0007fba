// Figures and their values as people type them.
#pragma once

#include "analyzer/analysis/measurement/figure.h"

namespace mprofiler::analyzer {

// Also knows the keys of `summary --json`, and `rss`; case, - and _ do not matter.
std::optional<Figure> find_figure(std::string_view name);
// Throws Error. `other_keys` are further names that a misspelt one may have been meant as.
Figure parse_figure(std::string_view name, const std::vector<std::string>& other_keys = {});

// "8 MiB", "1,000,000", "10k", "250ms", "0.3" or "30%", as the unit allows. Throws Error.
double parse_value(Unit unit, std::string_view text);

}  // namespace mprofiler::analyzer
