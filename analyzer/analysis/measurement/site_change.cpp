#include "analyzer/analysis/measurement/site_change.h"

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

// Without its version. A program's own name is left out: builds that are compared often differ in it.
std::string library_name(std::string_view module) {
  const std::string_view name = base_name(module);
  if (name.ends_with(".so")) return std::string(name);
  const size_t version = name.find(".so.");
  return version == name.npos ? "" : std::string(name.substr(0, version + 3));
}

using Changes = std::map<SiteName, SiteChange>;

void join_renamed(Changes& changes) {
  struct Leftovers {
    std::vector<SiteName> gone, added;
  };
  std::map<std::string, Leftovers> by_function;
  for (const auto& [name, change] : changes) {
    if (name.function.starts_with('[')) continue;
    if (change.after == 0) by_function[name.function].gone.push_back(name);
    if (change.before == 0) by_function[name.function].added.push_back(name);
  }
  for (const auto& [function, left] : by_function) {
    if (left.gone.size() != 1 || left.added.size() != 1 || left.gone == left.added) continue;
    changes[left.added[0]].before = changes[left.gone[0]].before;
    changes.erase(left.gone[0]);
  }
}

}  // namespace

SiteName SiteName::of(const Location& location) {
  const bool is_placeholder = !location.has_symbol && location.module.empty() &&
                              (location.function.starts_with('[') || location.size_class != 0);
  return {location.has_symbol ? lasting_function_name(location.function)
          : is_placeholder    ? location.function
                              : "[no symbol]",
          location.file.empty() ? library_name(location.module) : std::string(base_name(location.file))};
}

SiteName LineValue::name() const {
  if (!address_lasts || location.has_symbol) return SiteName::of(location);
  // "python3+0x1a2b": the same build may have been run under two names.
  return {location.function.substr(location.function.rfind('+') + 1), library_name(location.module)};
}

SiteValues SiteValues::of(const std::vector<LineValue>& lines) {
  SiteValues sites;
  for (const LineValue& line : lines) sites.values[line.name()] += line.value;
  return sites;
}

SiteValues SiteValues::largest(size_t count) const {
  if (values.size() <= count) return *this;
  std::vector<std::pair<SiteName, double>> ranked(values.begin(), values.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& site) { return site.second; });
  return {{ranked.begin(), ranked.begin() + count}, std::max(unlisted_at_most, ranked[count].second)};
}

std::vector<SiteChange> compare_sites(const SiteValues& before, const std::vector<LineValue>& after,
                                      const std::vector<LineValue>& lines_before) {
  Changes changes;
  for (const auto& [name, value] : before.values) changes[name].before = value;
  for (const LineValue& line : after) {
    SiteChange& change = changes[line.name()];
    change.after += line.value;
    change.lines.push_back(line);
  }
  for (const LineValue& line : lines_before) {
    SiteChange& change = changes[line.name()];
    if (change.after == 0) change.lines.push_back(line);
  }
  join_renamed(changes);

  std::vector<SiteChange> ranked;
  for (auto& [name, change] : changes) {
    change.name = name;
    change.before_is_bound = change.before == 0 && before.unlisted_at_most > 0;
    if (change.before_is_bound) change.before = std::min(before.unlisted_at_most, change.after);
    std::ranges::stable_sort(change.lines, std::greater(), &LineValue::value);
    ranked.push_back(std::move(change));
  }
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const SiteChange& site) { return std::pair(std::abs(site.growth()), site.after); });
  return ranked;
}

}  // namespace mprofiler::analyzer
