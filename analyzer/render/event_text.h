// Events as lines of text or of JSON.
#pragma once

#include "analyzer/render/json_writer.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

// As in the enums. Values from a later release give "unknown".
const char* name_of(EventKind kind);
const char* name_of(Call call);
bool has_address(EventKind kind);

// A release carries only an address: this fills in the size and the allocation stack of its block.
Event with_released_block(const Step& step);

constexpr const char* kEventHeading =
    "     event         time     tid  call            address            size  site\n";
std::string event_line(uint64_t index, const Event& event, const Analysis& analysis);
// Reuses the memory of `json`, since a trace has millions of events. With `frames` above 0 it has the stack.
void fill_event_json(Json& json, uint64_t index, const Event& event, const Analysis& analysis, size_t frames);

}  // namespace mprofiler::analyzer
