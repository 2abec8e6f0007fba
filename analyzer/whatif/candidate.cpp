#include "analyzer/whatif/candidate.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "analyzer/allocators/known_allocators.h"
#include "logformat/support/error.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::whatif {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;

// A comma that no KEY= follows is part of a value, as in MALLOC_CONF=narenas:1,tcache:false.
std::vector<logformat::KeyValue> parse_pairs(const std::string& text) {
  std::vector<logformat::KeyValue> pairs;
  std::vector<std::string> items = absl::StrSplit(text, ',');
  if (items.back().empty()) items.pop_back();
  for (const std::string& item : items) {
    const size_t sign = item.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    if (sign != 0 && sign != item.npos && item[sign] == '=') {
      pairs.push_back({item.substr(0, sign), item.substr(sign + 1)});
    } else if (!pairs.empty()) {
      pairs.back().value += ',' + item;
    } else {
      throw Error(fmt::format("'{}' is not KEY=VALUE", item));
    }
  }
  return pairs;
}

void add_setting(Candidate& candidate, const std::string& key, const std::string& value) {
  if (value.empty()) throw Error(key + " has no value");
  if (key == "pool") {
    candidate.pools.push_back(value);
  } else if (key == "malloc_trim") {
    if (!candidate.allocator->facts.has_trim) throw Error("only glibc has malloc_trim");
    candidate.trims_at_moment |= value == "once";
    if (value != "once") candidate.trim_period = parse_duration(value);
    if (value != "once" && candidate.trim_period < kMillisecond) throw Error("malloc_trim's period is at least 1ms");
  } else if (key == "LD_PRELOAD") {
    throw Error("name the library before the colon, as in /path/libNAME.so:KEY=VALUE");
  } else if (!candidate.allocator->is_known() || key.find_first_of("abcdefghijklmnopqrstuvwxyz") == key.npos) {
    candidate.variables[key] = value;
  } else {
    candidate.settings[key] = candidate.allocator->checked_value(key, value);
  }
}

// About a tenth of the run, and at most a second.
std::string usual_trim_period(uint64_t duration) {
  if (duration >= 5000 * kMillisecond) return "1s";
  return duration >= 500 * kMillisecond ? "100ms" : "10ms";
}

}  // namespace

Candidate Candidate::parse(const std::string& text) try {
  const size_t colon = text.find(':');
  const std::string allocator = text.substr(0, colon);
  Candidate candidate{.name = printable(text), .allocator = &allocator_named(allocator)};
  if (!candidate.allocator->is_known()) {
    if (allocator.find('/') == allocator.npos && allocator.find(".so") == allocator.npos) {
      std::string names;
      for (const Allocator* known : known_allocators()) names += (names.empty() ? "" : ", ") + known->facts.name;
      throw Error("it must start with " + names + " or the path of a library");
    }
    if (allocator.find(' ') != allocator.npos) throw Error("LD_PRELOAD cannot take a path with a space");
    candidate.library = allocator;
  }
  if (colon == text.npos) return candidate;
  for (const auto& [key, value] : parse_pairs(text.substr(colon + 1))) add_setting(candidate, key, value);
  return candidate;
} catch (const Error& error) {
  throw Error(fmt::format("candidate '{}': {}", text, error.what()));
}

Environment Candidate::environment(const Environment& recorded) const {
  Environment all = settings;
  all.insert(recorded.begin(), recorded.end());
  // A setting would win over its older variable.
  for (const Setting& setting : allocator->facts.settings) {
    if (variables.contains(setting.variable)) all.erase(setting.name);
  }
  Environment result = variables;
  result.merge(allocator->variables_for(all));
  return result;
}

bool Candidate::depends_on_timers(const Environment& recorded) const {
  Environment all = settings;
  all.insert(recorded.begin(), recorded.end());
  return allocator->depends_on_timers(all, variables);
}

std::vector<std::string> usual_candidates(uint64_t duration) {
  std::vector<std::string> names;
  for (const Allocator* allocator : known_allocators()) {
    const AllocatorFacts& facts = allocator->facts;
    names.push_back(facts.name);
    for (const std::string& trial : facts.usual_trials) names.push_back(facts.name + ':' + trial);
    if (!facts.has_trim) continue;
    names.push_back(facts.name + ":malloc_trim=" + usual_trim_period(duration));
    names.push_back(facts.name + ":malloc_trim=once");
  }
  return names;
}

}  // namespace mprofiler::analyzer::whatif
