// The variables that carry the recording across an exec: LD_PRELOAD, ring::kSessionVariable and
// ring::kHandoverVariable.
#pragma once

#include <cstddef>

#include "logformat/ring/shim_calls.h"

namespace mprofiler::preload {

// `environ`, even before the C library has set it.
char** initial_environment();

// The value, or null. `environment` may be null.
char* find_variable(char* const* environment, const char* name);

// The calls that seccomp filters from before the exec forbid, according to `environment`.
ring::CallSet inherited_forbidden_calls(char* const* environment);

// Takes out what the shim of the previous image added, which leaves the environment that its program asked for.
void hide_added_variables();

// An environment for a new program. It is built in memory that the caller supplies, so a vfork child can do it.
class ChildEnvironment {
 public:
  // `is_traced`: whether the shim should be in it or out of it.
  ChildEnvironment(char* const* original, bool is_traced);

  // 0 if the original will do.
  size_t bytes_needed() const;
  char** build(void* memory) const;

 private:
  char* write_preload(char* text) const;
  void write_handover(char* text) const;

  char* const* original_;
  bool is_traced_;
  const char* preload_;
  const char* session_;
  const char* shim_path_;
  bool has_shim_;
};

}  // namespace mprofiler::preload
