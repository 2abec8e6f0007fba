#include <fmt/core.h>

#include "analyzer/render/advice.h"
#include "analyzer/render/findings_output.h"
#include "analyzer/render/memory_output.h"
#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

std::string bar_of(uint64_t part, uint64_t whole) {
  constexpr double kWidth = 20;
  std::string bar(whole == 0 ? 0 : to_count(kWidth * static_cast<double>(part) / static_cast<double>(whole)), '#');
  return bar;
}

std::string other_items_text(const Ledger::Items& items) {
  std::vector<std::pair<uint64_t, const char*>> parts = {
      {items.stacks, "stacks"},          {items.data, "data"},         {items.mappings, "mappings"},
      {items.allocator, "allocator"},    {items.profiler, "profiler"}, {items.unread, "unread heap"},
      {items.unexplained, "unexplained"}};
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.first; });
  std::string text;
  for (const auto& [bytes, name] : std::span(parts).first(3)) {
    if (bytes != 0) append_listed(text, fmt::format("{} {}", name, format_size(bytes)));
  }
  return text;
}

std::string region_name(const Region& region) {
  if (region.kind == Region::Kind::pymalloc) return "pymalloc";
  if (region.kind == Region::Kind::thread_heap || region.arena != 0) return fmt::format("arena {}", region.arena);
  return region.kind == Region::Kind::brk_heap ? "brk heap" : region.kind == Region::Kind::mapped ? "mapped" : "heap";
}

std::vector<RegionUsage> largest_regions(const Snapshot& snapshot, size_t top) {
  std::vector<RegionUsage> regions = snapshot.usage.regions;
  std::ranges::stable_sort(regions, std::greater(), [](const RegionUsage& usage) { return usage.ledger.rss_anon; });
  regions.resize(std::min(regions.size(), top));
  std::ranges::sort(regions, {}, [](const RegionUsage& usage) {
    return std::tuple(usage.region.kind, usage.region.arena, usage.region.range.start);
  });
  return regions;
}

std::string regions_text(const Snapshot& snapshot, const std::vector<RegionUsage>& regions) {
  Table table{"llrrrrrrr"};
  table.add({"region", "start", "resident", "live", "pinned", "retained", "blocks", "gaps", "largest gap"});
  for (const RegionUsage& usage : regions) {
    const Ledger& ledger = usage.ledger;
    table.add({region_name(usage.region), fmt::format("{:x}", usage.region.range.start), format_size(ledger.rss_anon),
               format_size(ledger.live), format_size(ledger.pinned), format_size(ledger.retained),
               format_count(usage.occupancy.blocks), format_count(usage.occupancy.gaps),
               format_size(usage.occupancy.largest_gap)});
  }
  const Ratios& ratios = snapshot.usage.ratios;
  const size_t left_out = snapshot.usage.regions.size() - regions.size();
  return fmt::format("\nLayout: {}; free_ratio {:.2f}, fragmentation_ratio {:.2f}, impact_score {:.2f}\n{}{}",
                     counted(snapshot.live_blocks, "live block"), ratios.free_ratio, ratios.fragmentation_ratio,
                     ratios.impact_score, regions.empty() ? "" : table.text(),
                     left_out == 0 ? "" : fmt::format("  and {}; see --top\n", counted(left_out, "smaller region")));
}

std::string gaps_text(const std::vector<GapClass>& gaps) {
  uint64_t most = 0;
  for (const GapClass& size_class : gaps) most = std::max(most, size_class.bytes);
  Table table{"rrrl"};
  table.add({"at least", "gaps", "bytes"});
  for (const GapClass& size_class : gaps) {
    table.add({format_size(size_class.from), format_count(size_class.count), format_size(size_class.bytes),
               bar_of(size_class.bytes, most)});
  }
  return gaps.empty() ? "" : "\nGaps by size\n" + table.text();
}

std::string map_text(const HeapLayout& heap, const std::vector<RegionUsage>& regions) {
  constexpr uint64_t kColumns = 64, kRows = 8;
  constexpr std::string_view kSymbols = "_#:.";  // by PageState
  uint64_t total = 0;
  for (const RegionUsage& usage : regions) total += usage.region.range.size();
  if (total == 0) return "";
  uint64_t cell = page_size();
  while (cell * kColumns * kRows < total) cell *= 2;

  Table table{"ll"};
  for (const RegionUsage& usage : regions) {
    std::string symbols;
    for (const Ledger& one : map_cells(heap, usage.region, cell))
      symbols += kSymbols[static_cast<size_t>(state_of(one))];
    for (size_t at = 0; at < symbols.size(); at += kColumns) {
      table.add({at == 0 ? region_name(usage.region) : "", symbols.substr(at, kColumns)});
    }
  }
  return fmt::format("\nMap ({} per character):  # live  : pinned  . retained  _ not resident\n{}", format_size(cell),
                     table.text());
}

std::string growth_text(const Snapshot& snapshot, const Analysis& analysis, size_t top) {
  if (!snapshot.since) return "";
  Table table{"rrrrl"};
  table.add({"live", "change", "waste", "change", "site"});
  int64_t live = 0, waste = 0;
  size_t rows = 0;
  for (const SiteGrowth& site : snapshot.growth) {
    live += site.live_growth;
    waste += site.waste_growth;
    if (rows >= top || (site.live_growth == 0 && site.waste_growth == 0)) continue;
    ++rows;
    table.add({format_size(site.live), format_size_change(site.live_growth), format_size(site.waste),
               format_size_change(site.waste_growth), analysis.sites().describe(site.site)});
  }
  const char* verdict = std::max(live, waste) < static_cast<int64_t>(kMiB) ? ""
                        : live > waste                                     ? ": live data grew"
                                                                           : ": waste grew";
  return fmt::format("\nSince {}: live {}, waste {}{}\n{}", format_duration(snapshot.since->time),
                     format_size_change(live), format_size_change(waste), verdict, rows == 0 ? "" : table.text());
}

}  // namespace

std::string ledger_text(const Snapshot& snapshot, const Trace& trace, const std::string& role) {
  const Ledger& ledger = snapshot.usage.ledger;
  const logformat::Process& process = trace.process(snapshot.moment.process);
  const std::string whose = trace.processes().size() > 1 ? " of " + describe(process) : "";
  const std::string time = format_duration(snapshot.moment.time);
  const std::string when = trace.quality().inspected ? ""
                           : role.empty()            ? fmt::format(" at {} ({})", snapshot.moment_name, time)
                                                     : fmt::format(" at {} ({}, {})", role, snapshot.moment_name, time);
  Table table{"lrrll"};
  const auto add = [&](const char* name, uint64_t bytes, const std::string& meaning) {
    table.add(
        {name, format_size(bytes), format_share(bytes, ledger.rss_anon), bar_of(bytes, ledger.rss_anon), meaning});
  };
  add("live", ledger.live, snapshot.is_read ? "the resident part of blocks in use" : "requested by live blocks");
  add("overhead", ledger.overhead,
      trace.quality().inspected ? "their headers; rounding counts as live" : "their headers and rounding");
  add("pinned", ledger.pinned, "free, on pages shared with live blocks");
  add("retained", ledger.retained, "free pages that the allocator keeps");
  add("other", ledger.other, other_items_text(ledger.other_items));
  if (ledger.untouched != 0) table.add({"untouched", format_size(ledger.untouched), "", "", "live, but not resident"});
  return fmt::format("Anonymous RSS{}{}: {}, {}\n{}", whose, when, format_size(ledger.rss_anon),
                     ledger.measured ? "measured" : "estimated", table.text());
}

std::string snapshot_text(const Snapshot& snapshot, const Explanation& explanation, const HeapLayout& heap,
                          const Analysis& analysis, size_t top, size_t frames) {
  std::string text = memory_text(explanation) + ledger_text(snapshot, analysis.trace(), "");
  text += fmt::format("\nWaste is {}.{}\n", format_size(snapshot.usage.ledger.waste()), trim_sentence(snapshot));
  for (const std::string& note : notes_on(snapshot)) text += wrap_paragraph(note);
  const std::vector<RegionUsage> regions = largest_regions(snapshot, top);
  return text + causes_text(explanation, &snapshot, analysis, {.top = top, .frames = frames}) +
         live_data_text(explanation, analysis, top) + processes_text(explanation, {}, analysis.trace(), top) +
         growth_text(snapshot, analysis, top) + regions_text(snapshot, regions) + gaps_text(snapshot.gaps) +
         map_text(heap, regions);
}

}  // namespace mprofiler::analyzer
