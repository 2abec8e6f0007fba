// The part of a trace that --pid, --from and --to choose.
#pragma once

#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

// Throws Unsupported if the recording ends before `from`, since an empty span would pass any check.
Scope span_scope(Analysis& analysis, Scope::Source source, std::optional<uint32_t> pid,
                 const std::optional<MomentSpec>& from, const std::optional<MomentSpec>& to);

// The stack samples of one program: those of its pid, between the exec that started it and the next.
Scope scope_of_program(const Trace& trace, ProcessId id);

}  // namespace mprofiler::analyzer
