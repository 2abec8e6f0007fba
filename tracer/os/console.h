// All that mprofiler says goes to standard error through here. Safe to call from any thread.
#pragma once

#include <string_view>

namespace mprofiler::tracer {

// Writes "mprofiler: `message`" as one line, over the status line if there is one.
void say(std::string_view message);

// Writes `text` as it is.
void print_text(std::string_view text);

// Whether standard error is a terminal that this process has in the foreground.
bool has_status_line();

// Replaces the status line; an empty `text` removes it.
void show_status(std::string_view text);

}  // namespace mprofiler::tracer
