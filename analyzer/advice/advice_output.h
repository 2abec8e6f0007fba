// Advice as text and as JSON.
#pragma once

#include "analyzer/advice/remedy.h"
#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer::advice {

// All that `manalyze advise` prints.
std::string advice_text(const Advice& advice, const Analysis& analysis);
// For the summary: the best few, and a clause for its opening sentence, which is empty unless the best is checked.
std::string short_advice_text(const Advice& advice, const Analysis& analysis);
std::string first_step_of(const Advice& advice, const Analysis& analysis);

Json json_of(const Advice& advice, const Analysis& analysis);

// For the report. If that fails, it warns.
void save_advice(const Advice& advice, const Analysis& analysis);

}  // namespace mprofiler::analyzer::advice
