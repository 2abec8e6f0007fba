#include <fmt/core.h>

#include <bitset>
#include <charconv>

#include "analyzer/commands/command.h"
#include "analyzer/render/event_text.h"
#include "analyzer/render/json.h"
#include "analyzer/render/text.h"

namespace mprofiler::analyzer {
namespace {

uint64_t parse_address(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0);
  uint64_t address = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), address, 16);
  if (error != std::errc() || end != digits.end() || !kAllAddresses.contains(address)) {
    throw Error(fmt::format("'{}' is not a hexadecimal address", text));
  }
  return address;
}

Range parse_addresses(std::string_view text) {
  const size_t dash = text.find('-');
  const uint64_t start = parse_address(text.substr(0, dash));
  const Range range{start, dash == text.npos ? start + 1 : parse_address(text.substr(dash + 1))};
  if (range.empty()) throw Error(fmt::format("the range '{}' is empty", text));
  return range;
}

class EventFilter {
 public:
  EventFilter(const Arguments& arguments, const Analysis& analysis)
      : sites_(&analysis.sites()), addresses_(arguments.parsed("address", parse_addresses)) {
    choose_threads(arguments, analysis.trace());
    choose_kinds(arguments);
    if (const auto pattern = arguments.text("site")) choose_sites(*pattern);
  }

  bool accepts(const Event& event) const {
    if (!threads_[index_of(event.thread)] || !kinds_[static_cast<size_t>(event.kind)]) return false;
    if (!chosen_sites_.empty() && !chosen_sites_[index_of(sites_->of(event.stack))]) return false;
    if (!addresses_) return true;
    const Range own = event.kind == EventKind::brk
                          ? Range{std::min(event.address, event.size), std::max(event.address, event.size)}
                          : Range{event.address, event.address + std::max<uint64_t>(event.size, 1)};
    return has_address(event.kind) && !own.within(*addresses_).empty();
  }

 private:
  void choose_threads(const Arguments& arguments, const Trace& trace) {
    const auto pid = pid_of(arguments);
    const auto wanted = arguments.text("thread");
    for (const ThreadInfo& thread : trace.threads()) {
      threads_.push_back((!pid || trace.process(thread.process).pid == *pid) &&
                         (!wanted || *wanted == thread.name || *wanted == std::to_string(thread.tid)));
    }
    if (wanted && std::ranges::count(threads_, true) == 0)
      throw Error(fmt::format("the trace has no thread '{}'", *wanted));
  }

  void choose_kinds(const Arguments& arguments) {
    for (const std::string& name : arguments.all("kind")) {
      size_t kind = 0;
      while (kind < kinds_.size() && name != name_of(static_cast<EventKind>(kind))) ++kind;
      if (kind == kinds_.size()) throw Error(fmt::format("--kind: '{}' is not a kind of event; see --help", name));
      kinds_.set(kind);
    }
    if (kinds_.none()) kinds_.set();
  }

  void choose_sites(const std::string& pattern) {
    for (uint32_t id = 0; id < sites_->count(); ++id) {
      chosen_sites_.push_back(site_matches(pattern, sites_->location(SiteId{id})));
    }
    if (std::ranges::count(chosen_sites_, true) == 0) warn(fmt::format("no site matches '{}'", pattern));
  }

  const Sites* sites_;
  std::optional<Range> addresses_;
  std::vector<bool> threads_, chosen_sites_;
  std::bitset<256> kinds_;
};

class EventPrinter : public Observer {
 public:
  EventPrinter(const Arguments& arguments, const Analysis& analysis)
      : analysis_(&analysis),
        filter_(arguments, analysis),
        frames_(limit_of(arguments, "frames", 0)),
        limit_(limit_of(arguments, "limit", SIZE_MAX)) {
    if (arguments.has("json"))
      json_.emplace(out_).open(json_of(analysis.trace().quality())).key("events").open(Json::array());
    if (!json_) out_.write(kEventHeading);
  }

  bool done() const { return printed_ == limit_; }

  void on_event(const Step& step) override {
    const Event event = with_released_block(step);
    if (done() || !filter_.accepts(event)) return;
    if (json_) {
      fill_event_json(row_, step.index, event, *analysis_, frames_);
      json_->add(row_);
    } else {
      out_.write(event_line(step.index, event, *analysis_));
      if (frames_ != 0 && event.stack != StackId::none) out_.write(stack_text(event.stack, *analysis_, 34, frames_));
    }
    ++printed_;
  }

  void on_finish() override {
    if (json_) json_->close().close();
    out_.flush();
  }

 private:
  const Analysis* analysis_;
  EventFilter filter_;
  size_t frames_, limit_, printed_ = 0;
  Sink out_;
  std::optional<JsonWriter> json_;
  Json row_;
};

void add_events_options(OptionTable& options) {
  add_span_options(options);
  options
      .value("address", "A[-B]",
             "Only events whose block contains the hexadecimal address A, or overlaps the range from A to B")
      .value("thread", "TID|NAME", "Only events of this thread")
      .value("site", "PATTERN", "Only blocks allocated at a function, a file or FILE:LINE; * and ? are wildcards")
      .value("kind", "KIND",
             "Only allocate, release, failed_realloc, brk, map, unmap, pool_allocate, pool_release, trim, mallopt, "
             "extra_allocate, extra_release, object_allocate, object_release, thread_start, thread_end, process_start, "
             "process_end, recording_end, "
             "residency or mark; may repeat")
      .value("limit,n", "N", "Stop after N events")
      .value("frames", "N", "Show N frames of each stack; 0 is all");
  add_json_option(options);
  add_trace_options(options);
}

void run_events(const Arguments& arguments) {
  constexpr uint64_t kStride = 1 << 16;
  const auto analysis = open_trace(arguments, {.more_kept_sites = arguments.all("site")});
  if (analysis->trace().event_count() == 0) analysis->trace().require_allocations();
  const Scope scope = scope_of(arguments, *analysis);
  const uint64_t end = std::min(scope.to.position, analysis->trace().event_count());
  EventPrinter printer(arguments, *analysis);
  const auto replay = analysis->trace().processes().size() == 1 ? analysis->seek({ProcessId{}, scope.from.position})
                                                                : std::make_unique<Replay>(analysis->trace());
  replay->show_progress(false);
  replay->run_to(scope.from.position);
  replay->add(printer);
  while (replay->position() < end && !printer.done()) replay->run_to(std::min(replay->position() + kStride, end));
  printer.on_finish();
}

}  // namespace

Command events_command() {
  return {
      .name = "events",
      .summary = "Individual events, filtered by time, address, thread or site",
      .description = "Lists events in their order. A release shows the size and the site of the block that it frees.",
      .examples = {"manalyze events tracedata/ --site add_record --limit 20",
                   "manalyze events tracedata/ --address 0x5581e2a4b2a0 --frames 5",
                   "manalyze events tracedata/ --kind brk --from 1s --to 2s --json"},
      .add_options = add_events_options,
      .run = run_events};
}

}  // namespace mprofiler::analyzer
