#include "analyzer/commands/serve/served_parts.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "analyzer/render/report/moment_parts.h"
#include "analyzer/render/report/name_columns.h"
#include "analyzer/render/report/result_columns.h"

namespace mprofiler::analyzer {

ServedParts::ServedParts(const PageData& data, std::vector<Moment> chosen)
    : data_(&data), chosen_(std::move(chosen)), sections_(data.sections(32 * kMiB)) {}

std::optional<std::string> ServedParts::get(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::optional<Part> part = make(name);
  if (!part) return std::nullopt;
  add_name_columns(*part, data_->analysis(), {&part->used_ids}, 128 * kMiB);
  return part->pack();
}

std::optional<Part> ServedParts::make(const std::string& name) {
  if (!name.empty() && name == spare_.first) return spare_.second;
  std::vector<std::string> sections;
  for (const auto& [section, part] : sections_) {
    if (name == "section/" + section) return part;
    sections.push_back(section);
  }
  if (name == "main") return data_->outline(true, data_->processes(chosen_), sections);
  if (name == "usage") return data_->usage();
  if (name == "series") return data_->series(0, data_->analysis().trace().duration());

  const std::vector<std::string> words = absl::StrSplit(name, '/');
  std::vector<uint64_t> numbers(words.size() - 1);
  for (size_t index = 1; index < words.size(); ++index) {
    if (!absl::SimpleAtoi(words[index], &numbers[index - 1])) return std::nullopt;
  }
  if (words[0] == "series" && numbers.size() == 2) {
    const uint64_t to = std::min(numbers[1], data_->analysis().trace().duration());
    return data_->series(std::min(numbers[0], to), to);
  }
  const std::vector<ProcessOverview>& processes = data_->analysis().overview().processes;
  if (numbers.empty() || numbers[0] >= processes.size() || processes[numbers[0]].events == 0) return std::nullopt;
  return make_of_process(words[0], processes[numbers[0]], {numbers.begin() + 1, numbers.end()});
}

std::optional<Part> ServedParts::make_of_process(const std::string& kind, const ProcessOverview& process,
                                                 const std::vector<uint64_t>& numbers) {
  Analysis& analysis = data_->analysis();
  const ProcessId id = process.start.process;
  const auto in_life = [&](uint64_t position) {
    return std::max(process.start.position, std::min(position, process.exit.position));
  };

  if ((kind == "process" || kind == "usage") && numbers.empty()) {
    ProcessParts parts = data_->process(id, chosen_, 0);
    if (kind == "usage") return parts.usage;
    if (parts.usage) spare_ = {fmt::format("usage/{}", index_of(id)), std::move(*parts.usage)};
    return std::move(parts.history);
  }
  if (kind == "history" && numbers.size() == 2 && numbers[0] < numbers[1]) {
    const HistoryOptions options{.points = kTimelinePoints, .from = in_life(numbers[0]), .to = in_life(numbers[1])};
    Part part;
    add_history_columns(part, build_history(analysis, id, options), analysis);
    return part;
  }
  if ((kind == "moment" || kind == "map") && numbers.size() == 1 && numbers[0] == in_life(numbers[0])) {
    // A browser's memory is the only limit on blocks.
    const MomentDetail detail{
        .events_before = 4000, .events_after = 1000, .stacks = kStacksServed, .cells = 131072, .blocks = {20'000'000}};
    MomentParts parts;
    capture_moments(analysis, {{{id, numbers[0], process.start.time}, detail}},
                    [&](size_t, MomentParts captured) { parts = std::move(captured); });
    if (parts.maps.empty()) return kind == "moment" ? std::optional(std::move(parts.facts)) : std::nullopt;
    if (kind == "map") return std::move(parts.maps.back());
    spare_ = {fmt::format("map/{}/{}", index_of(id), numbers[0]), std::move(parts.maps.back())};
    return std::move(parts.facts);
  }
  return std::nullopt;
}

}  // namespace mprofiler::analyzer
