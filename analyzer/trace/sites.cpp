#include "analyzer/trace/sites.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "analyzer/trace/go_sites.h"
#include "analyzer/trace/names.h"
#include "analyzer/trace/python_sites.h"

namespace mprofiler::analyzer {
namespace {

struct SiteCandidate {
  SiteId site = SiteId::unknown;
  SiteRank rank = SiteRank::none;
};

SiteRank rank_location(const Location& location, const std::vector<std::string>& wrappers) {
  if (location.size_class != 0 || location.is_stand_in) return SiteRank::program;
  if (location.in_allocator || location.is_python || (!location.has_symbol && location.module.empty()))
    return SiteRank::none;
  const bool is_wrapper = std::ranges::any_of(
      wrappers, [&](const std::string& pattern) { return function_matches(pattern, location.function); });
  return is_wrapper || is_standard_library(location.function, location.file, location.module) ? SiteRank::library
                                                                                              : SiteRank::program;
}

// The pattern may leave out leading folders.
bool path_matches(const std::string& pattern, const std::string& path) {
  if (path.empty()) return false;
  return ('/' + path).ends_with('/' + pattern) || fnmatch(pattern.c_str(), path.c_str(), 0) == 0 ||
         fnmatch(("*/" + pattern).c_str(), path.c_str(), 0) == 0;
}

}  // namespace

Sites::Sites(const Trace& trace, const SizeSample& sizes, const std::vector<std::string>& wrappers,
             const std::vector<std::string>& kept)
    : stacks_(&trace.stacks()), by_stack_(trace.stacks().count()) {
  const Stacks& stacks = trace.stacks();
  runtime_lines_ = find_python_sites(stacks, wrappers);
  add_go_sites(stacks, runtime_lines_);
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, uint32_t, std::string_view>, SiteId> lines;
  for (uint32_t id = 0; id < stacks.location_count(); ++id) {
    const Location& place = stacks.location(LocationId{id});
    const SiteId site =
        lines.try_emplace({place.function, place.file, place.line, place.module}, SiteId{id}).first->second;
    by_location_.push_back(site);
    ranks_.push_back(rank_location(place, wrappers));
  }
  if (std::ranges::count(kept, "*") == 0) {
    for (const LocationId line : find_wrapper_lines(sizes, stacks, ranks_)) {
      const Location& place = stacks.location(line);
      if (std::ranges::any_of(kept, [&](const std::string& pattern) { return site_matches(pattern, place); })) continue;
      ranks_[index_of(line)] = SiteRank::library;
      found_wrappers_.insert(lasting_function_name(place.function));
    }
  }
  choose_sites();
}

void Sites::add_wrappers(const std::set<std::string>& functions) {
  if (functions.empty()) return;
  for (uint32_t id = 0; id < ranks_.size(); ++id) {
    if (ranks_[id] != SiteRank::program) continue;
    if (functions.contains(lasting_function_name(stacks_->location(LocationId{id}).function)))
      ranks_[id] = SiteRank::library;
  }
  choose_sites();
}

void Sites::choose_sites() {
  const Stacks& stacks = *stacks_;
  std::vector<SiteCandidate> by_frame(stacks.frames().size());
  for (uint32_t frame = 0; frame < by_frame.size(); ++frame) {
    for (const LocationId id : stacks.locations_of(FrameId{frame})) {
      if (ranks_[index_of(id)] > by_frame[frame].rank) by_frame[frame] = {at(id), ranks_[index_of(id)]};
    }
  }

  std::vector<SiteRank> ranks(stacks.count());
  for (uint32_t id = 1; id < stacks.count(); ++id) {
    const SiteCandidate own = by_frame[index_of(stacks.frame_of(StackId{id}))];
    const uint32_t caller = index_of(stacks.caller_of(StackId{id}));
    by_stack_[id] = own.rank >= ranks[caller] ? own.site : by_stack_[caller];
    ranks[id] = std::max(own.rank, ranks[caller]);
  }
}

std::string Sites::describe(SiteId site) const { return analyzer::describe(location(site)); }

std::string describe(const Location& location) {
  // The name of a C++ class.
  if (location.size_class != 0 && location.has_symbol) return location.function;
  std::string name = location.has_symbol ? short_function_name(location.function) : location.function;
  if (!location.file.empty() && location.line == 0) return fmt::format("{} ({})", name, base_name(location.file));
  if (!location.file.empty()) return fmt::format("{} ({}:{})", name, base_name(location.file), location.line);
  if (location.has_symbol && !location.module.empty()) return fmt::format("{} ({})", name, base_name(location.module));
  return name;
}

bool site_matches(const std::string& pattern, const Location& location) {
  if (function_matches(pattern, location.function) ||
      (location.has_symbol && function_matches(pattern, lasting_function_name(location.function)))) {
    return true;
  }
  // Otherwise `parse*` would also take in all of a folder or a program called parser.
  if (pattern.find_first_of("./") == std::string::npos) return false;
  return path_matches(pattern, location.file) || path_matches(pattern, location.module) ||
         (!location.file.empty() && path_matches(pattern, fmt::format("{}:{}", location.file, location.line)));
}

}  // namespace mprofiler::analyzer
