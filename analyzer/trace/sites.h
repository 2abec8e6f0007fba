// The site of a stack: its innermost line outside the allocator, the standard libraries and wrappers, which the user
// names or which behave like ones. A stack with no such line has its leaf as its site.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "analyzer/trace/trace.h"
#include "analyzer/trace/wrappers.h"

namespace mprofiler::analyzer {

// Locations with the same function, file, line and module are one site. Ids are below Stacks::location_count().
enum class SiteId : uint32_t { unknown = 0 };

class Sites {
 public:
  // `wrappers` are shell-style patterns of function names. What `kept` names, as for site_matches, is no wrapper by its
  // behaviour. `trace` must outlive this.
  Sites(const Trace& trace, const SizeSample& sizes, const std::vector<std::string>& wrappers,
        const std::vector<std::string>& kept);

  // The functions that were found to be wrappers, by their lasting names.
  const std::set<std::string>& found_wrappers() const { return found_wrappers_; }
  // Sees through these as well, so that two traces of one program have the same sites.
  void add_wrappers(const std::set<std::string>& functions);

  SiteId of(StackId stack) const {
    return has_runtime_site(stack) ? at(runtime_lines_[index_of(stack)]) : native_of(stack);
  }
  // The site that it would have without its frames of Python or Go.
  SiteId native_of(StackId stack) const { return by_stack_[index_of(stack)]; }
  bool has_runtime_site(StackId stack) const {
    return !runtime_lines_.empty() && runtime_lines_[index_of(stack)] != LocationId::unknown;
  }
  // The site that a location would be.
  SiteId at(LocationId location) const { return by_location_[index_of(location)]; }
  const Location& location(SiteId site) const { return stacks_->location(LocationId{index_of(site)}); }
  size_t count() const { return stacks_->location_count(); }

  // "add_record (pinned_pages.c:12)", with the function's short name.
  std::string describe(SiteId site) const;

 private:
  void choose_sites();

  const Stacks* stacks_;
  std::vector<SiteRank> ranks_;  // by location
  std::set<std::string> found_wrappers_;
  std::vector<SiteId> by_stack_, by_location_;
  std::vector<LocationId> runtime_lines_;  // by stack: the site among its frames of Python or Go, if any
};

std::string describe(const Location& location);

// Whether a shell-style pattern names the location's function or, if it has a . or /, its file, FILE:LINE or module.
bool site_matches(const std::string& pattern, const Location& location);

}  // namespace mprofiler::analyzer
