#pragma once

#include <string>

#include "logformat/ring/shim_calls.h"

namespace mprofiler::tracer {

// Names the call and why it failed, to end a notice. `call` may come from the target's memory, and hold anything.
std::string describe(ring::FailedCall call);

}  // namespace mprofiler::tracer
