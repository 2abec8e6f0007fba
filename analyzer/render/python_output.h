// What is said of Python's own heap, and the remedies for a line of Python.
#pragma once

#include "analyzer/analysis/snapshot.h"
#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer {

// Empty if the remedy for native code serves as well.
std::string python_remedy(const Finding& finding, const Location& site);

// ", type str", to follow the name of a site. Empty if no type is known, or the site has it in its name.
std::string types_text(const Finding& finding, const Location& site);

// A sentence on pymalloc's share of the ledger, and the same as JSON. Empty and null without any arena.
std::string pymalloc_text(const Snapshot& snapshot);
Json pymalloc_json(const Snapshot& snapshot);

}  // namespace mprofiler::analyzer
