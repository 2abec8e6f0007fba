#include <fmt/core.h>

#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

std::string points_text(const History& history) {
  constexpr size_t kRows = 20;
  const size_t stride = history.points.size() / kRows + 1;
  Table table("rrrrrrrrrl");
  table.add({"event", "time", "RSS", "live", "pinned", "retained", "free", "frag.", "impact"});
  for (size_t index = 0; index < history.points.size(); ++index) {
    const bool is_peak = std::ranges::binary_search(history.peaks, index);
    if (index % stride != 0 && index + 1 != history.points.size() && !is_peak) continue;
    const HistoryPoint& point = history.points[index];
    const Ledger& ledger = point.ledger;
    table.add({std::to_string(point.position - 1), format_duration(point.time),
               (ledger.measured ? "" : "~") + format_size(ledger.rss_anon), format_size(ledger.live),
               format_size(ledger.pinned), format_size(ledger.retained), fmt::format("{:.2f}", point.ratios.free_ratio),
               fmt::format("{:.2f}", point.ratios.fragmentation_ratio),
               fmt::format("{:.2f}", point.ratios.impact_score), is_peak ? "peak" : ""});
  }
  return table.text();
}

}  // namespace

std::string history_text(const History& history, const Analysis& analysis) {
  constexpr size_t kStacks = 5, kFrames = 5;
  std::string text =
      fmt::format("The heap of {} over time (~ marks an estimate); look closer with `snapshot --at event:N`\n{}",
                  describe(analysis.trace().process(history.process)), points_text(history));
  uint64_t count = 0;
  for (const NeedlessGrowth& growth : history.needless_growth) count += growth.count;
  text += fmt::format("\nThe brk heap changed size {}; {} it grew although enough bytes were free.\n",
                      counted(history.brk_event_count, "time"), counted(count, "time"));
  for (const NeedlessGrowth& growth :
       std::span(history.needless_growth).first(std::min(history.needless_growth.size(), kStacks))) {
    text += fmt::format("  {} in {}, for requests of up to {}\n{}", format_size(growth.bytes),
                        counted(growth.count, "step"), format_size(growth.largest_request),
                        stack_text(growth.stack, analysis, 4, kFrames));
  }
  return text;
}

}  // namespace mprofiler::analyzer
