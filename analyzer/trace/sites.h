// The site of a stack: its innermost line outside the allocator, the standard libraries and the functions that the
// user names as wrappers. A stack with no such line has its leaf as its site.
#pragma once

#include <string>
#include <vector>

#include "analyzer/trace/stacks.h"

namespace mprofiler::analyzer {

// Locations with the same function, file, line and module are one site. Ids are below Stacks::location_count().
enum class SiteId : uint32_t { unknown = 0 };

class Sites {
 public:
  // `wrappers` are shell-style patterns of function names. `stacks` must outlive this.
  Sites(const Stacks& stacks, const std::vector<std::string>& wrappers);

  SiteId of(StackId stack) const { return by_stack_[index_of(stack)]; }
  // The site that a location would be.
  SiteId at(LocationId location) const { return by_location_[index_of(location)]; }
  const Location& location(SiteId site) const { return stacks_->location(LocationId{index_of(site)}); }
  size_t count() const { return stacks_->location_count(); }

  // "add_record (pinned_pages.c:12)", with the function's short name.
  std::string describe(SiteId site) const;

 private:
  const Stacks* stacks_;
  std::vector<SiteId> by_stack_, by_location_;
};

std::string describe(const Location& location);

// Whether a shell-style pattern names the location's function or, if it has a . or /, its file, FILE:LINE or module.
bool site_matches(const std::string& pattern, const Location& location);

}  // namespace mprofiler::analyzer
