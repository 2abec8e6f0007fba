#include "tracer/sources/rings/failed_call.h"

#include <fmt/core.h>

#include <system_error>

namespace mprofiler::tracer {

std::string describe(ring::FailedCall call) {
  const char* name = call.index < ring::kUnlistedCall ? ring::kShimCalls[call.index].name : "a system call";
  if (call.error == ring::FailedCall::kForbidden) {
    return fmt::format("a seccomp filter forbids {}, which recording needs", name);
  }
  if (call.error == ring::FailedCall::kPerhapsForbidden) {
    return fmt::format("a seccomp filter that mprofiler could not read may forbid {}, which recording needs", name);
  }
  return fmt::format("recording needs {}, which fails here ({})", name, std::generic_category().message(call.error));
}

}  // namespace mprofiler::tracer
