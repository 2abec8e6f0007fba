#include "analyzer/commands/serve/edition.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <chrono>

#include "analyzer/render/report/moment_parts.h"
#include "analyzer/render/report/page_moments.h"
#include "analyzer/render/report/result_columns.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kStacksServed = 200'000;

}  // namespace

Edition::Edition(std::unique_ptr<Analysis> analysis, bool opens_one_process,
                 FunctionRef<std::vector<Moment>(Analysis&)> choose)
    : analysis_(std::move(analysis)),
      name_(std::to_string(std::chrono::system_clock::now().time_since_epoch().count())),
      state_(trace().recording_state()),
      opens_one_process_(opens_one_process),
      data_(*analysis_, kStacksServed, opens_one_process) {
  analysis_->replay(data_.observers());
  chosen_ = choose(*analysis_);
  // They describe a whole recording, and take too long to make again and again.
  if (state_ != RecordingState::under_way) sections_ = data_.sections(32 * kMiB);
}

std::unique_ptr<Edition> Edition::next() const {
  AnalysisOptions options = analysis_->options();
  options.show_progress = false;
  auto analysis = std::make_unique<Analysis>(trace().location(), options);
  const bool is_same = analysis->trace().start().unix_time == trace().start().unix_time;
  return std::make_unique<Edition>(std::move(analysis), is_same && opens_one_process_,
                                   [&](Analysis&) { return is_same ? chosen_ : std::vector<Moment>(); });
}

std::optional<std::string> Edition::part(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::optional<Part> part = make(name);
  if (!part) return std::nullopt;
  add_name_columns(*part, *analysis_, {&part->used_ids}, 128 * kMiB);
  return part->pack();
}

Json Edition::locate(const std::string& moment, std::optional<uint64_t> process) try {
  const std::lock_guard lock(mutex_);
  if (process && !has_process(*process)) throw Error("the trace has no such process");
  const MomentSpec spec = MomentSpec::parse(moment);
  const Moment asked =
      process ? resolve_for_process(*analysis_, spec, static_cast<ProcessId>(*process)) : analysis_->resolve(spec);
  return {{"asked", page_json_of(asked)}, {"opened", page_json_of(analysis_->nearest_heap(asked))}};
} catch (const Error& error) {
  return {{"error", error.what()}};
}

bool Edition::has_process(uint64_t id) const {
  const std::vector<ProcessOverview>& processes = analysis_->overview().processes;
  return id < processes.size() && processes[id].events != 0;
}

std::optional<Part> Edition::make(const std::string& name) {
  if (!name.empty() && name == spare_.first) return spare_.second;
  std::vector<std::string> sections;
  for (const auto& [section, part] : sections_) {
    if (name == "section/" + section) return part;
    sections.push_back(section);
  }
  if (name == "main") return data_.outline(data_.processes(chosen_), sections);
  if (name == "usage") return data_.usage();
  if (name == "series") return data_.series(0, trace().duration());

  const std::vector<std::string> words = absl::StrSplit(name, '/');
  std::vector<uint64_t> numbers(words.size() - 1);
  for (size_t index = 1; index < words.size(); ++index) {
    if (!absl::SimpleAtoi(words[index], &numbers[index - 1])) return std::nullopt;
  }
  if (words[0] == "series" && numbers.size() == 2) {
    const uint64_t to = std::min(numbers[1], trace().duration());
    return data_.series(std::min(numbers[0], to), to);
  }
  if (words[0] == "samples" && numbers.size() == 1 && trace().processes().empty()) {
    return data_.samples(static_cast<uint32_t>(numbers[0]));
  }
  if (numbers.empty() || !has_process(numbers[0])) return std::nullopt;
  return make_of_process(words[0], analysis_->overview().processes[numbers[0]], {numbers.begin() + 1, numbers.end()});
}

std::optional<Part> Edition::make_of_process(const std::string& kind, const ProcessOverview& process,
                                             const std::vector<uint64_t>& numbers) {
  const ProcessId id = process.start.process;
  const auto in_life = [&](uint64_t position) {
    return std::max(process.start.position, std::min(position, process.exit.position));
  };

  if ((kind == "process" || kind == "usage") && numbers.empty()) {
    ProcessParts parts = data_.process(id, chosen_, 0);
    if (kind == "usage") return parts.usage;
    if (parts.usage) spare_ = {fmt::format("usage/{}", index_of(id)), std::move(*parts.usage)};
    return std::move(parts.history);
  }
  if (kind == "history" && numbers.size() == 2 && numbers[0] < numbers[1]) {
    const HistoryOptions options{.points = kTimelinePoints, .from = in_life(numbers[0]), .to = in_life(numbers[1])};
    Part part;
    add_history_columns(part, build_history(*analysis_, id, options), *analysis_);
    return part;
  }
  if ((kind != "moment" && kind != "map") || numbers.empty() || numbers.size() > 2) return std::nullopt;
  if (numbers[0] != in_life(numbers[0])) return std::nullopt;
  const uint64_t time = numbers.size() == 2 ? std::min(numbers[1], trace().duration()) : process.start.time;
  return make_of_moment(kind, {id, numbers[0], time});
}

std::optional<Part> Edition::make_of_moment(const std::string& kind, const Moment& moment) {
  // A browser's memory is the only limit on blocks.
  const MomentDetail detail{.events_before = 4000,
                            .events_after = 1000,
                            .stacks = kStacksServed,
                            .cells = 131072,
                            .blocks = {20'000'000},
                            .of_service = true};
  MomentParts parts;
  capture_moments(*analysis_, {{moment, detail}}, [&](size_t, MomentParts captured) { parts = std::move(captured); });
  if (parts.maps.empty()) return kind == "moment" ? std::optional(std::move(parts.facts)) : std::nullopt;
  if (kind == "map") return std::move(parts.maps.back());
  spare_ = {fmt::format("map/{}/{}/{}", index_of(moment.process), moment.position, moment.time),
            std::move(parts.maps.back())};
  return std::move(parts.facts);
}

}  // namespace mprofiler::analyzer
