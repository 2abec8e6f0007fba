// The site of a stack with Python frames: its innermost line of the user's own code, which may also be that of an
// extension. Without one it is the innermost line of an installed package, and then of Python's own library.
#pragma once

#include "analyzer/trace/stacks.h"

namespace mprofiler::analyzer {

// By stack; LocationId::unknown for one without Python frames. Empty if no stack has any. `wrappers` are as for Sites.
std::vector<LocationId> find_python_sites(const Stacks& stacks, const std::vector<std::string>& wrappers);

// For people to read: if there are Python frames, leaves out those of the interpreter that runs them.
std::vector<LocationId> without_interpreter(std::vector<LocationId> leaf_first, const Stacks& stacks);

}  // namespace mprofiler::analyzer
