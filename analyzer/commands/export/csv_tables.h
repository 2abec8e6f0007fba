// The tables of the CSV export. Each is streamed, has one header line, and one line for each row.
#pragma once

#include "analyzer/commands/export/format.h"

namespace mprofiler::analyzer {

// A quoted cell that no spreadsheet takes for a formula.
std::string csv_text(std::string_view text);

// The first column of every table: it joins the tables of one recording among those of many.
inline uint64_t csv_trace_id(const Trace& trace) { return trace.start().unix_time; }

void write_allocations_table(const Export& job);

}  // namespace mprofiler::analyzer
