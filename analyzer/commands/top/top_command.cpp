#include <fmt/core.h>

#include <filesystem>

#include "analyzer/commands/command.h"
#include "analyzer/commands/top/live_screen.h"
#include "analyzer/commands/top/picture_output.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace top {
namespace {

using namespace std::chrono_literals;

Order parse_order(std::string_view name) {
  if (name == "live") return &SiteRow::live;
  if (name == "growth") return &SiteRow::growth;
  if (name == "waste") return &SiteRow::waste;
  throw Error(fmt::format("'{}' is no order; use live, growth or waste", printable(name)));
}

bool has_begun(const std::string& path) try {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(logformat::locate_trace(path).log_path, error);
  return !error && size > sizeof(logformat::FileHeader);
} catch (const Error&) {
  return false;
}

// In `mprofiler -o TRACE ./server & manalyze top TRACE`, this program may be the first to start.
void await_recording(const std::string& path) {
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  while (!has_begun(path) && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(20ms);
}

void print_pictures(PictureFeed& feed, Order order, size_t most_sites, const Arguments& arguments) {
  for (;;) {
    std::optional<Picture> picture = feed.take(1s);
    if (!picture) continue;
    sort_sites(picture->sites, order);
    if (arguments.has("json")) {
      print(json_line(picture_json(*picture, most_sites)) + '\n');
    } else {
      print(heading_text(*picture) + picture->ledger_text + fastest_growth_text(*picture) +
            (picture->sites.empty() ? "" : site_table(*picture, order, most_sites)) + '\n');
    }
    if (arguments.has("once") || picture->state != RecordingState::under_way) return;
  }
}

void run_top(const Arguments& arguments) {
  constexpr size_t kUsualSites = 10, kMostSites = 100;
  const Order order = arguments.parsed("sort", parse_order).value_or(&SiteRow::live);
  const size_t most_sites = arguments.integer("top", 1, kMostSites).value_or(kUsualSites);
  const std::optional<uint32_t> pid = pid_of(arguments);
  if (arguments.operands().size() == 1) await_recording(arguments.operands().front());
  const auto analysis = open_trace(arguments, {.prints_labels = true});
  if (pid && analysis->trace().recording_state() != RecordingState::under_way) analysis->require_pid(pid);

  std::optional<PictureFeed> feed;  // outlives the terminal, which is then restored without delay
  const auto terminal = arguments.has("once") || arguments.has("json") ? nullptr : Terminal::open();
  feed.emplace(*analysis, pid);
  terminal ? run_live_screen(*terminal, *feed, order) : print_pictures(*feed, order, most_sites, arguments);
}

}  // namespace
}  // namespace top

Command top_command() {
  return {
      .name = "top",
      .summary = "A recording that is under way, live in the terminal",
      .description =
          "Follows a trace while mprofiler writes it: the memory of all processes and its trend, and the ledger and "
          "the sites of one. The keys l, g, s and w sort by live bytes, growth, growth since the mark, and waste. "
          "Enter shows a stack, p chooses a process, Space pauses, m sets a mark, and q quits. If the output is no "
          "terminal, it prints plain text at each change, until the recording ends.",
      .examples = {"manalyze top tracedata/", "manalyze top tracedata/ --once --sort growth"},
      .add_options =
          [](OptionTable& options) {
            options.value("sort", "ORDER", "Sort the sites by live (default), growth or waste")
                .value("pid", "PID", "Show this process (default: the largest)")
                .flag("once", "Print the present state as plain text, and exit")
                .value("top", "N", "Sites to print as plain text or JSON, up to 100 (default: 10)")
                .flag("json", "Print one line of JSON at each change, with sizes in bytes and times in ns");
            add_trace_options(options);
          },
      .run = top::run_top};
}

}  // namespace mprofiler::analyzer
