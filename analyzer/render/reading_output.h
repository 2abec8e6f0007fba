// What is said of a heap that was read from its allocator's own structures.
#pragma once

#include "analyzer/analysis/summary.h"
#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer {

Json json_of(const Reading& reading);

// For blocks that are known only by their size: the arena with most of the finding's bytes.
std::optional<uint32_t> arena_of(const Finding& finding, const Stacks& stacks);
// The ids of the threads that allocate from an arena.
Json threads_json(const Snapshot& snapshot, uint32_t arena);

// Each of these is empty where it does not apply.
std::vector<std::string> notes_on_reading(const Snapshot& snapshot);
std::string whereabouts_text(const Finding& finding, const Snapshot& snapshot, const Analysis& analysis);

// For an inspection.
std::string inspection_heading(const Snapshot& snapshot, const Trace& trace);
std::string next_steps_text(const Trace& trace);
// What records the lines of the program that was inspected.
std::string sampling_command(const Trace& trace);

}  // namespace mprofiler::analyzer
