#include <fmt/core.h>

#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "analyzer/render/waits/wait_output.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// A waker, a call path or a change below this part of the whole is not worth a reader's time.
constexpr uint64_t kMinorParts = 20;
constexpr size_t kMostNamed = 3;

std::string method_text(const WaitTrace& waits) {
  const logformat::WaitMethod& method = waits.method();
  std::string text = fmt::format("Source: {}, {}.\n", method.source == "bpf" ? "BPF" : "/proc and perf",
                                 method.exact ? "exact" : "not exact");
  for (const std::string& missing : method.missing) text += wrap_paragraph(missing, 2);
  return text;
}

std::string span_text(const WaitTally& tally) {
  return fmt::format("{} to {}", format_duration(tally.from), format_duration(tally.to));
}

std::string wakers_text(const WaitGroup& group) {
  std::string text;
  for (size_t index = 0; index < std::min(group.wakers.size(), kMostNamed); ++index) {
    const auto& [name, time] = group.wakers[index];
    if (index > 0 && time < group.amount.time / kMinorParts) break;
    text += (index == 0 ? ", woken by " : ", ") + name;
    if (time < group.amount.time - group.amount.time / kMinorParts)
      text += " (" + format_share(time, group.amount.time) + ')';
  }
  return text;
}

std::string peers_text(const WaitGroup& group, const WaitTrace& waits) {
  std::map<std::string, std::vector<uint32_t>> pids;
  for (const WaitProcessId peer : group.peers) pids[waits.process(peer).name].push_back(waits.process(peer).pid);
  std::string text;
  size_t named = 0;
  for (const auto& [name, list] : pids) {
    if (++named > kMostNamed) return text + " and more";
    text += named == 1 ? "; peer: " : ", ";
    text += list.size() == 1 ? fmt::format("{} (pid {})", name, list[0])
                             : fmt::format("{} ({} processes)", name, list.size());
  }
  return text;
}

std::string call_paths_text(const WaitGroup& group, size_t indent) {
  std::string text;
  for (size_t index = 0; index < std::min(group.call_paths.size(), kMostNamed); ++index) {
    const auto& [path, time] = group.call_paths[index];
    if (index > 0 && time < group.amount.time / kMinorParts) break;
    text += wrap_paragraph(fmt::format("{} in {}", format_share(time, group.amount.time), path), indent);
  }
  return text;
}

std::string threads_text(const WaitNames& names, size_t top) {
  const std::vector<ThreadTimes> threads = names.tally().busiest_threads();
  Table table{"lrrrrrrr"};
  table.add({"thread", "pid", "tid", "running", "runnable", "sleeping", "blocked", "blocked on I/O"});
  const auto cell = [](uint64_t time) { return time > 0 ? format_duration(time) : "-"; };
  for (const logformat::ThreadTimes& times : std::span(threads).first(std::min(top, threads.size()))) {
    const logformat::WaitThread& thread = names.waits().thread(times.thread);
    table.add({thread.name, std::to_string(names.waits().process(thread.process).pid), std::to_string(thread.tid),
               cell(times.running), cell(times.runnable), cell(times.sleeping), cell(times.blocked),
               cell(times.io_wait)});
  }
  return fmt::format(
      "\n{}\n{}", threads.size() > top ? fmt::format("The {} busiest of {} threads", top, threads.size()) : "Threads",
      table.text());
}

std::string disks_text(const WaitNames& names) {
  constexpr uint64_t kSectorBytes = 512;
  std::map<ResourceId, std::pair<uint64_t, uint64_t>> disks;
  for (const auto& [key, transfer] : names.tally().transfers) {
    disks[transfer.disk].first += transfer.read * kSectorBytes;
    disks[transfer.disk].second += transfer.written * kSectorBytes;
  }
  Table table{"lrr"};
  for (const auto& [disk, bytes] : disks) {
    table.add({names.exact(disk), format_size(bytes.first) + " read", format_size(bytes.second) + " written"});
  }
  return table.empty() ? "" : "\nBlock I/O\n" + table.text();
}

std::string discoveries_text(const WaitNames& names) {
  Table table{"lll"};
  for (const logformat::WaitProcess& process : names.waits().processes()) {
    if (process.role != logformat::WaitProcess::Role::discovered) continue;
    table.add({process.name, fmt::format("pid {}", process.pid),
               "through " + names.in_sentence(names.waits().discovered_through(process.id))});
  }
  return table.empty() ? "" : "\nDiscovered processes\n" + table.text();
}

std::string change_text(const WaitChange& change, const ComparedWaits& compared) {
  const auto amount = [&](double value) {
    return format_duration(to_count(std::abs(value))) + (compared.comparison.is_per_second ? "/s" : "");
  };
  const WaitGroup& group = change.group();
  const WaitTrace& waits = (change.after != nullptr ? compared.after : compared.before).waits();
  const std::string line = fmt::format(
      "{}{}: {} on {}, from {} to {}{}{}", change.growth() < 0 ? '-' : '+', amount(change.growth()), group.who,
      group.what, change.before != nullptr ? amount(change.before_value) : "nothing",
      change.after != nullptr ? amount(change.after_value) : "nothing", wakers_text(group), peers_text(group, waits));
  return wrap_paragraph(line, 2) + (change.growth() > 0 ? call_paths_text(group, 6) : "");
}

}  // namespace

std::string wait_sentence(const WaitGroup& group, const WaitTrace& waits) {
  const bool is_sleep = group.key.kind == "sleep";
  return fmt::format("{} spent {} {} ({}){}{}{}", group.who, format_duration(group.amount.time),
                     is_sleep ? "in sleep" : "on " + group.what, counted(group.amount.count, "wait"),
                     is_sleep ? "" : wakers_text(group),
                     group.unfinished > group.amount.time / 2 ? ", still waiting at the end" : "",
                     peers_text(group, waits));
}

std::string waits_text(const WaitNames& names, size_t top) {
  const std::vector<WaitGroup> groups = group_waits(names);
  std::string text = method_text(names.waits()) + fmt::format("\nLargest waits, {}\n", span_text(names.tally()));
  bool has_exit_heading = false;
  for (const WaitGroup& group : std::span(groups).first(std::min(top, groups.size()))) {
    if (group.waits_for_exit() && !std::exchange(has_exit_heading, true))
      text += "Waits for other threads or processes to end\n";
    text += "  " + wait_sentence(group, names.waits()) + '\n' + call_paths_text(group, 6);
  }
  if (groups.empty()) text += "  No thread waited.\n";
  if (groups.size() > top) text += fmt::format("  and {} more; --top 0 lists all\n", groups.size() - top);
  return text + threads_text(names, top) + disks_text(names) + discoveries_text(names);
}

std::string wait_changes_text(const ComparedWaits& compared, size_t top) {
  const std::string before_method = method_text(compared.before.waits()),
                    after_method = method_text(compared.after.waits());
  std::string text =
      before_method == after_method ? after_method : "Before. " + before_method + "After. " + after_method;
  text += fmt::format("\nBefore: {}. After: {}. Times are {}.\n", span_text(compared.before.tally()),
                      span_text(compared.after.tally()),
                      compared.comparison.is_per_second ? "per second, summed over threads" : "totals");
  std::vector<WaitChange> changes = compared.comparison.changes;
  double largest = 0;
  for (const WaitChange& change : changes) largest = std::max(largest, std::abs(change.growth()));
  for (const int sign : {1, -1}) {
    std::string lines;
    size_t listed = 0;
    for (const WaitChange& change : changes) {
      if (sign * change.growth() > largest / 100 && ++listed <= top) lines += change_text(change, compared);
    }
    text += fmt::format("\n{}\n{}", sign > 0 ? "What grew" : "What shrank", lines.empty() ? "  Nothing.\n" : lines);
    std::ranges::stable_sort(changes, {}, [](const WaitChange& change) {
      return std::pair(change.group().waits_for_exit(), change.growth());
    });
  }
  return text;
}

}  // namespace mprofiler::analyzer
