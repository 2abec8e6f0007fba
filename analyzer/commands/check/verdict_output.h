// A verdict for people and for CI systems. In every format, names from the program stay text.
#pragma once

#include "analyzer/commands/check/verdict.h"

namespace mprofiler::analyzer::check {

std::string verdict_text(const Verdict& verdict);
std::string verdict_markdown(const Verdict& verdict);
// One test case for each outcome: a failure if it failed, an error if it is unsupported.
std::string verdict_junit(const Verdict& verdict);
std::string verdict_json(const Verdict& verdict, const Quality& quality);

// One sentence with the metric and its values, or with the reason.
std::string outcome_sentence(const Outcome& outcome);

}  // namespace mprofiler::analyzer::check
