#include "analyzer/allocators/interface/allocator.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

bool is_plain_value(const std::string& value) {
  constexpr std::string_view kWords[] = {"true",    "false",    "auto",   "always", "never",
                                         "default", "disabled", "percpu", "phycpu"};
  constexpr size_t kLongestNumber = 20;
  if (std::ranges::count(kWords, value) != 0) return true;
  const bool is_hex = value.starts_with("0x");
  const size_t start = is_hex ? 2 : value.starts_with('-') ? 1 : 0;
  return value.size() > start && value.size() <= kLongestNumber &&
         value.find_first_not_of(is_hex ? "0123456789abcdefABCDEF" : "0123456789.", start) == std::string::npos;
}

}  // namespace

std::vector<Setting> settings_named(std::string_view names) {
  std::vector<Setting> settings;
  for (const auto name : absl::StrSplit(std::string(names), ' ')) settings.push_back({.name = std::string(name)});
  return settings;
}

RecordedSettings Allocator::recorded_settings(const std::vector<logformat::KeyValue>& variables) const {
  constexpr size_t kListed = 10, kNameLength = 60;
  RecordedSettings settings;
  for (const auto& [name, value] : settings_in(variables)) {
    if (std::ranges::count(facts.settings, name, &Setting::name) != 0 && is_plain_value(value)) {
      settings.kept[name] = value;
    } else if (!name.empty() && settings.dropped.size() < kListed) {
      settings.dropped.push_back(printable(name.substr(0, kNameLength)));
    }
  }
  return settings;
}

std::vector<logformat::KeyValue> Allocator::settings_in(const std::vector<logformat::KeyValue>& variables) const {
  const std::string prefix = absl::AsciiStrToUpper(facts.name) + '_';
  std::vector<logformat::KeyValue> found;
  for (const auto& [name, value] : variables) {
    if (is_known() && name.starts_with(prefix)) {
      found.push_back({absl::AsciiStrToLower(name.substr(prefix.size())), value});
    }
  }
  return found;
}

Environment Allocator::variables_for(const Environment& settings) const {
  Environment variables;
  for (const auto& [name, value] : settings) variables[absl::AsciiStrToUpper(facts.name + '_' + name)] = value;
  return variables;
}

Environment Allocator::settings_of(const logformat::Process& process, const HeapLayout& heap) const {
  Environment settings;
  for (const auto& [name, value] : settings_in(process.allocator_settings)) settings[name] = value;
  if (!heap.reading) return settings;
  for (const auto& [name, value] : heap.reading->record.settings) settings[name] = value;
  return settings;
}

}  // namespace mprofiler::analyzer
