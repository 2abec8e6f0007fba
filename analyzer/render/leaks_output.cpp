#include "analyzer/render/leaks_output.h"

#include <fmt/core.h>

#include "analyzer/references/growth.h"
#include "analyzer/render/json.h"
#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "analyzer/trace/names.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

using RootKind = ReferenceGraph::Root::Kind;

std::string describe_root(const ReferenceGraph::Root& root) {
  std::string thread =
      fmt::format("thread {}{}", root.tid, root.thread_name.empty() ? "" : " (" + root.thread_name + ")");
  switch (root.kind) {
    case RootKind::variable:
      return root.name.empty() ? fmt::format("the data of {}", base_name(root.module)) : root.name;
    case RootKind::mapping:
      return root.name.empty() ? "anonymous mappings" : "the mapping " + root.name;
    case RootKind::frame:
      return fmt::format("the stack of {}, in {}", thread,
                         root.name.empty() ? std::string(base_name(root.module)) : short_function_name(root.name));
    default:
      return thread;
  }
}

// The name of a size class already has the type.
std::string describe_blocks(SiteId site, const std::string& type, const Sites& sites) {
  if (type.empty() || sites.location(site).size_class != 0) return sites.describe(site);
  return fmt::format("{} from {}", type, sites.describe(site));
}

const Holder* fastest_growing(const LeakReport& report) {
  const Holder* fastest = nullptr;
  for (const Holder& holder : report.holders) {
    if (!holder.growth || !holder.growth->goes_on) continue;
    if (fastest == nullptr || holder.growth->bytes > fastest->growth.value_or(Holder::Growth()).bytes)
      fastest = &holder;
  }
  return fastest;
}

const char* kind_of_verdict(const LeakReport& report) {
  if (report.leaks.blocks != 0) return "leak";
  return fastest_growing(report) != nullptr ? "grows" : report.growth_since ? "bounded" : "reachable";
}

// The site whose fix would free most. There must be one.
const LeakSite& leading_leak(const Leaks& leaks) {
  const auto weight = [](const LeakSite& site) { return site.bytes - site.indirect_bytes + site.hanging_bytes; };
  return *std::ranges::max_element(leaks.sites, {}, weight);
}

std::string leak_clause(const LeakReport& report, const Sites& sites) {
  const LeakSite& leader = leading_leak(report.leaks);
  return fmt::format("{} is unreachable, led by {}{}", format_size(report.leaks.bytes),
                     leader.is_cyclic() ? "cycles of " : "", describe(leader, sites));
}

std::string unreachable_text(const LeakReport& report, Analysis& analysis, size_t top, size_t frames) {
  const Leaks& leaks = report.leaks;
  const Sites& sites = analysis.sites();
  std::string text = "\nUnreachable";
  if (report.scan_of_leaks.index != report.scan.index) text += " at " + name_of(report.scan_of_leaks, analysis);
  text += leaks.blocks == 0 ? ": nothing"
                            : fmt::format(": {} in {}", format_size(leaks.bytes), counted(leaks.blocks, "block"));
  if (report.growth_since && report.leaked_before && leaks.bytes > *report.leaked_before) {
    text += fmt::format(", +{} since {}", format_size(leaks.bytes - *report.leaked_before),
                        name_of(*report.growth_since, analysis));
  }
  text += '\n';
  const auto listed = std::span(leaks.sites).first(std::min(top, leaks.sites.size()));
  uint64_t rest = leaks.bytes;
  // What only hangs on other leaks goes away with them, so it comes last.
  for (const bool is_indirect : {false, true}) {
    for (const LeakSite& site : listed) {
      if (site.is_mostly_indirect() != is_indirect) continue;
      rest -= site.bytes;
      text += fmt::format("{:>11}  {}\n{:13}{}: {}\n", format_size(site.bytes), describe(site, sites), "",
                          counted(site.blocks, "block"), loss_text(site, sites));
      if (sites.location(site.site).size_class == 0 && !is_indirect)
        text += stack_text(site.stack, analysis, 15, frames);
    }
  }
  if (listed.size() < leaks.sites.size()) {
    text += fmt::format("{:>11}  at {} more; see --top\n", format_size(rest), leaks.sites.size() - listed.size());
  }
  if (std::ranges::any_of(listed, &LeakSite::is_cyclic)) {
    text += wrap_paragraph(
        "Blocks in a cycle point only to each other. If those are shared_ptr, make one of them a weak_ptr; a linked "
        "structure that was dropped whole looks the same.",
        2);
  }
  if (leaks.suppressed_bytes != 0)
    text += fmt::format("  {} more is suppressed.\n", format_size(leaks.suppressed_bytes));
  if (report.leaked_at_end > leaks.bytes + leaks.bytes / 50) {
    text +=
        fmt::format("  By the end, {} is unreachable; see --at exit.\n", format_size(report.leaked_at_end.value_or(0)));
  }
  return text;
}

std::string holders_text(const LeakReport& report, Analysis& analysis, size_t top) {
  std::string text = "\nReachable";
  if (report.scan_of_leaks.index != report.scan.index) text += " at " + name_of(report.scan, analysis);
  text += fmt::format(": {} in {}", format_size(report.reachable_bytes), counted(report.reachable_blocks, "block"));
  if (report.growth_since) text += "; growth is since " + name_of(*report.growth_since, analysis);
  text += '\n';
  uint64_t rest_bytes = 0, rest_count = 0;
  for (const Holder& holder : report.holders) {
    const auto rank = static_cast<size_t>(&holder - report.holders.data());
    const bool is_slight = top != SIZE_MAX && holder.retained_bytes < report.reachable_bytes / 1000;
    if ((rank >= top || is_slight) && !(holder.growth && holder.growth->goes_on)) {
      rest_bytes += holder.retained_bytes;
      ++rest_count;
      continue;
    }
    text += fmt::format("{:>11}  {}{}{}\n", format_size(holder.retained_bytes), describe(holder),
                        holder.growth ? "  " : "", growth_text(holder));
    for (const HolderStep* step : holder.path()) {
      text += fmt::format("{:13}> {}, {}: {}\n", "", counted(step->blocks, "block"), format_size(step->bytes),
                          describe(*step, analysis.sites()));
    }
  }
  if (rest_count == 0) return text;
  return text + fmt::format("{:>11}  in {} more; see --top\n", format_size(rest_bytes), format_count(rest_count));
}

std::string types_text(const LeakReport& report, size_t top) {
  Table table{"rrll"};
  for (const TypeTotal& type : std::span(report.types).first(std::min(top, report.types.size()))) {
    table.add({format_size(type.bytes), counted(type.blocks, "block"), type.name,
               type.leaked_bytes == 0 ? "" : format_share(type.leaked_bytes, type.bytes) + " unreachable"});
  }
  return table.empty() ? "" : "\nTypes, from their virtual tables\n" + table.text();
}

Json json_of_leak(const LeakSite& site, const Analysis& analysis) {
  Json json = json_of(analysis.sites().location(site.site));
  json.update({{"type", text_or_null(site.type)},
               {"bytes", site.bytes},
               {"blocks", site.blocks},
               {"cyclic", site.is_cyclic()},
               {"direct_bytes", site.direct_bytes},
               {"cyclic_bytes", site.cyclic_bytes},
               {"indirect_bytes", site.indirect_bytes},
               {"hanging_bytes", site.hanging_bytes},
               {"hangs_on", site.hangs_on ? json_of(analysis.sites().location(*site.hangs_on)) : Json()},
               {"stack", json_of(site.stack, analysis.stacks())}});
  return json;
}

Json json_of_step(const HolderStep& step, const Sites& sites) {
  Json json = {{"name", describe(step, sites)}};
  if (!step.is_rest) json.update(json_of(sites.location(step.site)));
  json.update({{"type", text_or_null(step.type)},
               {"blocks", step.blocks},
               {"bytes", step.bytes},
               {"retained_bytes", step.retained_bytes}});
  return json;
}

Json json_of_holder(const Holder& holder, const Sites& sites) {
  constexpr const char* kKinds[] = {"variable", "mapping", "stack", "thread"};
  const ReferenceGraph::Root& root = holder.roots.front();
  Json json = {{"root", describe(holder)}};
  if (holder.roots.size() == 1) {
    json.update({{"kind", kKinds[static_cast<size_t>(root.kind)]},
                 {"module", text_or_null(root.module)},
                 {"tid", root.tid != 0 ? Json(root.tid) : Json()}});
  } else {
    for (const ReferenceGraph::Root& one : holder.roots) json["roots"].push_back(describe_root(one));
  }
  json.update({{"retained_bytes", holder.retained_bytes},
               {"retained_blocks", holder.retained_blocks},
               {"grows", holder.growth ? Json(holder.growth->goes_on) : Json()},
               {"growth_bytes", holder.growth ? Json(holder.growth->bytes) : Json()},
               {"path", Json::array()}});
  for (const HolderStep* step : holder.path()) json["path"].push_back(json_of_step(*step, sites));
  return json;
}

}  // namespace

std::string describe(const Holder& holder) {
  std::string text;
  for (const ReferenceGraph::Root& root : holder.roots) {
    append_listed(text, describe_root(root), &root == &holder.roots.back() && !holder.has_more_roots ? " and " : ", ");
  }
  return holder.has_more_roots ? text + " and others" : text;
}

std::string describe(const HolderStep& step, const Sites& sites) {
  return step.is_rest ? "various others" : describe_blocks(step.site, step.type, sites);
}

std::string describe(const LeakSite& site, const Sites& sites) { return describe_blocks(site.site, site.type, sites); }

std::string loss_text(const LeakSite& site, const Sites& sites) {
  std::string text;
  const auto add = [&](uint64_t bytes, const std::string& what) {
    if (bytes != 0) append_listed(text, bytes == site.bytes ? what : format_size(bytes) + ' ' + what);
  };
  add(site.direct_bytes, "direct");
  add(site.cyclic_bytes, "in cycles");
  add(site.indirect_bytes, "indirect, below " + sites.describe(site.hangs_on.value_or(SiteId::unknown)));
  if (site.hanging_bytes != 0) append_listed(text, format_size(site.hanging_bytes) + " hangs on them", "; ");
  return text;
}

std::string growth_text(const Holder& holder) {
  if (!holder.growth) return "";
  const auto [bytes, goes_on] = *holder.growth;
  if (goes_on) return "grows: " + format_size_change(bytes);
  if (is_notable_growth(bytes, holder.retained_bytes)) return "levelled off, after " + format_size_change(bytes);
  return is_notable_growth(-bytes, holder.retained_bytes) ? "shrank: " + format_size_change(bytes) : "steady";
}

std::string verdict_of(const LeakReport& report, const Analysis& analysis) {
  const Holder* growing = fastest_growing(report);
  const std::string growth = growing == nullptr ? ""
                                                : fmt::format("{} grows without bound, held by {}",
                                                              format_size(growing->retained_bytes), describe(*growing));
  if (report.leaks.blocks != 0) {
    const char* rest = growing != nullptr ? "; another " : report.growth_since ? "; the rest is bounded" : "";
    return fmt::format("There {} a leak: {}{}{}.", report.problems.empty() ? "is" : "may be",
                       leak_clause(report, analysis.sites()), rest, growth);
  }
  const char* but = report.leaks.suppressed_bytes != 0 ? " or suppressed" : "";
  if (growing != nullptr) return fmt::format("All blocks are reachable{}, but {}.", but, growth);
  const std::string largest = report.holders.empty()
                                  ? ""
                                  : fmt::format("; the largest holder is {}, with {}", describe(report.holders.front()),
                                                format_size(report.holders.front().retained_bytes));
  if (!report.growth_since) return fmt::format("All blocks are reachable{}{}.", but, largest);
  return fmt::format("The heap is bounded: all blocks are reachable{}, and every holder has levelled off{}.", but,
                     largest);
}

std::string step_for_leaks(const LeakReport& report, const Analysis& analysis) {
  const uint64_t least = std::max<uint64_t>((report.leaks.bytes + report.reachable_bytes) / 10, 1);
  if (report.leaks.bytes >= least) return "fix the leak of " + describe(leading_leak(report.leaks), analysis.sites());
  const Holder* growing = fastest_growing(report);
  return growing != nullptr && growing->retained_bytes >= least ? "limit what is held by " + describe(*growing) : "";
}

std::string leaks_text(const LeakReport& report, Analysis& analysis, size_t top, size_t frames) {
  const Trace& trace = analysis.trace();
  std::string text = describe(trace.process(report.scan.moment.process));
  if (!trace.quality().inspected && report.scan_of_leaks.index == report.scan.index) {
    text += " at " + name_of(report.scan, analysis);
  }
  text += '\n' + wrap_paragraph(verdict_of(report, analysis));
  for (const std::string& problem : report.problems)
    text += wrap_paragraph("Pointers may have been missed. " + problem);
  text +=
      unreachable_text(report, analysis, top, frames) + holders_text(report, analysis, top) + types_text(report, top);
  if (report.growth_since) return text;
  return text + '\n' +
         wrap_paragraph(trace.quality().inspected
                            ? "To see which holders grow, inspect it again later and run `manalyze diff` on the two."
                            : "To see which holders grow, record for longer or set an earlier mark.");
}

Json json_of(const LeakReport& report, Analysis& analysis, size_t top) {
  const Trace& trace = analysis.trace();
  const auto moment_of = [&](const Scan& scan) {
    Json json = json_of(scan.moment, trace);
    json["name"] = name_of(scan, analysis);
    return json;
  };
  Json json = json_of(trace.quality());
  json.update({{"moment", moment_of(report.scan)},
               {"leaks_moment", moment_of(report.scan_of_leaks)},
               {"growth_since", report.growth_since ? moment_of(*report.growth_since) : Json()},
               {"verdict", kind_of_verdict(report)},
               {"verdict_text", verdict_of(report, analysis)},
               {"problems", report.problems},
               {"leaked_bytes", report.leaks.bytes},
               {"leaked_blocks", report.leaks.blocks},
               {"suppressed_bytes", report.leaks.suppressed_bytes},
               {"reachable_bytes", report.reachable_bytes},
               {"reachable_blocks", report.reachable_blocks}});
  for (const char* key : {"leaks", "holders", "shared_holders", "types"}) json[key] = Json::array();
  for (const LeakSite& site : report.leaks.sites) {
    if (json["leaks"].size() < top) json["leaks"].push_back(json_of_leak(site, analysis));
  }
  for (const Holder& holder : report.holders) {
    Json& list = json[holder.roots.size() == 1 ? "holders" : "shared_holders"];
    if (list.size() < top) list.push_back(json_of_holder(holder, analysis.sites()));
  }
  for (const TypeTotal& type : std::span(report.types).first(std::min(top, report.types.size()))) {
    json["types"].push_back(
        {{"name", type.name}, {"blocks", type.blocks}, {"bytes", type.bytes}, {"leaked_bytes", type.leaked_bytes}});
  }
  return json;
}

}  // namespace mprofiler::analyzer
