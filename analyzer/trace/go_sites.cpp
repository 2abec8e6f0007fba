#include "analyzer/trace/go_sites.h"

#include <algorithm>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

bool is_cgo_glue(const Location& line) {
  const std::string& name = line.function;
  return name.starts_with("_cgo_") || name.starts_with("runtime.") || name.find("._Cfunc_") != std::string::npos ||
         name.find("._C2func_") != std::string::npos || name.find("._cgo_") != std::string::npos ||
         base_name(line.file) == "cgo-gcc-prolog";
}

}  // namespace

void add_go_sites(const Stacks& stacks, std::vector<LocationId>& lines) {
  bool has_cgo = false;
  for (uint32_t id = 0; id < stacks.location_count(); ++id) {
    has_cgo |= stacks.location(LocationId{id}).function.starts_with("runtime.asmcgocall");
  }
  if (!has_cgo) return;
  lines.resize(stacks.count());
  // By stack: the innermost line of Go, unless a line of C lies further in.
  std::vector<LocationId> go_lines(stacks.count());
  for (uint32_t id = 1; id < stacks.count(); ++id) {
    const std::span<const LocationId> inlined = stacks.locations_of(stacks.frame_of(StackId{id}));
    const auto own = std::ranges::find_if(inlined, [&](LocationId one) {
      const Location& line = stacks.location(one);
      return !is_cgo_glue(line) && !line.in_allocator && !is_standard_library(line.function, line.file, line.module);
    });
    if (own == inlined.end()) {
      go_lines[id] = go_lines[index_of(stacks.caller_of(StackId{id}))];
      if (go_lines[id] != LocationId::unknown) lines[id] = go_lines[id];
    } else if (stacks.location(*own).file.ends_with(".go")) {
      go_lines[id] = *own;
    }
  }
}

}  // namespace mprofiler::analyzer
