#include "analyzer/render/waits/groups.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

namespace mprofiler::analyzer {
namespace {

struct PartialGroup {
  WaitGroup group;
  std::set<std::pair<ResourceId, ResourceId>> resources;
  std::map<std::string, uint64_t> wakers, call_paths;
};

std::string without_numbers(const std::string& name) {
  std::string pattern;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !pattern.ends_with('*')) pattern += is_digit ? '*' : letter;
  }
  return pattern;
}

std::string waker_text(const WaitKey& key, const WaitTrace& waits) {
  // By WaitRow::Ending.
  constexpr const char* kWakers[] = {
      "", "", "a timeout", "an interrupt", "the network", "the kernel", "an unrecorded process", "mprofiler"};
  if (key.ending == WaitRow::Ending::thread) return waits.thread(key.waker).name;
  return key.ending <= WaitRow::Ending::profiler ? kWakers[static_cast<size_t>(key.ending)] : "";
}

// Where the file that ended a wait is not known, an epoll or poll that watches few files is named by them.
std::vector<ResourceId> files_behind(const WaitKey& key, const WaitTally& tally) {
  constexpr size_t kMostFiles = 3;
  if (key.ready_file != ResourceId::none) return {key.ready_file};
  std::vector<ResourceId> files;
  const auto watched = tally.watched.find(key.resource);
  if (watched == tally.watched.end() || watched->second.size() > kMostFiles) return files;
  for (const auto& [file, time] : watched->second) files.push_back(file);
  return files;
}

template <class Name>
std::string with_files(const WaitKey& key, const std::vector<ResourceId>& files, const Name& name) {
  std::set<std::string> names;
  for (const ResourceId file : files) names.insert(name(file));
  return name(key.resource) + (names.empty() ? "" : " for " + absl::StrJoin(names, " or "));
}

// Without lines, which differ between builds.
std::string callers_of(const WaitKey& key, const WaitNames& names) {
  constexpr int kCallers = 3;
  const WaitResource::Type type = names.waits().resource(key.resource).type;
  if ((type != WaitResource::Type::epoll && type != WaitResource::Type::poll) || key.ready_file != ResourceId::none) {
    return "";
  }
  std::string callers;
  std::string_view path = names.call_path(key.stack);
  for (int caller = 0; caller < kCallers && !path.empty(); ++caller) {
    callers.append(path.substr(0, path.find(' '))).push_back(' ');
    const size_t next = path.find(" < ");
    path.remove_prefix(next == std::string_view::npos ? path.size() : next + 3);
  }
  return callers;
}

void add_to_group(std::map<WaitGroup::Key, PartialGroup>& groups, const WaitNames& names, const WaitKey& key,
                  const WaitAmount& amount) {
  const WaitTrace& waits = names.waits();
  const logformat::WaitThread& thread = waits.thread(key.thread);
  const std::vector<ResourceId> files = files_behind(key, names.tally());
  PartialGroup& growing = groups[{
      without_numbers(thread.name), kind_of(waits.resource(key.resource)),
      with_files(key, files, [&](ResourceId id) { return names.stable(id, thread.process); }), callers_of(key, names)}];
  WaitGroup& group = growing.group;
  if (growing.resources.empty())
    group.what = with_files(key, files, [&](ResourceId id) { return names.in_sentence(id); });
  growing.resources.emplace(key.resource, files.empty() ? ResourceId::none : files.front());
  group.amount.add(amount);
  group.threads.insert(key.thread);
  if (key.unfinished) group.unfinished += amount.time;
  group.peers.merge(waits.peers_of(key.resource, thread.process));
  for (const ResourceId file : files) group.peers.merge(waits.peers_of(file, thread.process));
  if (const std::string waker = waker_text(key, waits); !waker.empty()) growing.wakers[waker] += amount.time;
  if (const std::string& path = names.call_path(key.stack); !path.empty()) growing.call_paths[path] += amount.time;
}

std::string who_text(const WaitGroup& group, const WaitTrace& waits) {
  const std::string& first = waits.thread(*group.threads.begin()).name;
  if (group.threads.size() == 1) return first;
  const bool are_alike = std::ranges::all_of(group.threads, [&](auto id) { return waits.thread(id).name == first; });
  return fmt::format("{} {} threads", group.threads.size(), are_alike ? first : group.key.threads);
}

}  // namespace

RankedTexts ranked(const std::map<std::string, uint64_t>& times) {
  RankedTexts list(times.begin(), times.end());
  std::ranges::stable_sort(list, std::greater(), &RankedTexts::value_type::second);
  return list;
}

std::vector<WaitGroup> group_waits(const WaitNames& names, bool has_running) {
  std::map<WaitGroup::Key, PartialGroup> growing;
  for (const auto& [key, amount] : names.tally().waits) add_to_group(growing, names, key, amount);
  for (const auto& [thread, times] : names.tally().threads) {
    const auto add = [&, id = thread](const char* kind, const char* what, WaitAmount amount) {
      WaitGroup& group = growing[{without_numbers(names.waits().thread(id).name), kind, what}].group;
      group.amount.add(amount);
      group.threads.insert(id);
    };
    if (times.runnable > 0) add("cpu", "the run queue", {times.runnable, times.run_periods});
    if (times.running > 0 && has_running) add("running", "a CPU, running", {times.running, times.run_periods});
  }

  std::vector<WaitGroup> groups;
  for (auto& [key, entry] : growing) {
    WaitGroup& group = groups.emplace_back(std::move(entry.group));
    group.key = key;
    group.who = who_text(group, names.waits());
    if (entry.resources.size() != 1) group.what = key.resource;
    group.wakers = ranked(entry.wakers);
    group.call_paths = ranked(entry.call_paths);
  }
  std::ranges::stable_sort(
      groups, {}, [](const WaitGroup& group) { return std::pair(group.waits_for_exit(), ~group.amount.time); });
  return groups;
}

WaitComparison compare_waits(const std::vector<WaitGroup>& before, const std::vector<WaitGroup>& after,
                             std::optional<std::pair<uint64_t, uint64_t>> durations) {
  constexpr double kSecond = 1e9;
  const auto [before_length, after_length] = durations.value_or(std::pair<uint64_t, uint64_t>(kSecond, kSecond));
  const auto value = [](const WaitGroup& group, uint64_t length) {
    return static_cast<double>(group.amount.time) * kSecond / static_cast<double>(std::max<uint64_t>(length, 1));
  };
  std::map<WaitGroup::Key, WaitChange> by_key;
  for (const WaitGroup& group : before)
    by_key[group.key] = {.before = &group, .before_value = value(group, before_length)};
  for (const WaitGroup& group : after) {
    WaitChange& change = by_key[group.key];
    change.after = &group;
    change.after_value = value(group, after_length);
  }
  WaitComparison comparison{durations.has_value()};
  for (const auto& [key, change] : by_key) comparison.changes.push_back(change);
  std::ranges::stable_sort(comparison.changes, {}, [](const WaitChange& change) {
    return std::pair(change.group().waits_for_exit(), -change.growth());
  });
  return comparison;
}

}  // namespace mprofiler::analyzer
