#include "analyzer/analysis/finding.h"

namespace mprofiler::analyzer {

const char* name_of(Cause cause) {
  constexpr const char* kNames[] = {"pins_pages", "blocks_trim",   "raised_threshold", "left_holes",  "live_data",
                                    "not_purged", "rounding",      "alignment",        "huge_pages",  "thread_stacks",
                                    "mapping",    "shared_memory", "file_pages",       "copied_pages"};
  static_assert(std::size(kNames) == static_cast<size_t>(Cause::copied_pages) + 1);
  return kNames[static_cast<size_t>(cause)];
}

void rank(std::vector<Finding>& findings) {
  std::ranges::sort(findings, {}, [](const Finding& one) {
    return std::tuple(~one.bytes, one.cause, one.site, one.variety, one.is_of_objects);
  });
}

}  // namespace mprofiler::analyzer
