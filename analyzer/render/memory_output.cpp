#include "analyzer/render/memory_output.h"

#include <fmt/core.h>

#include "analyzer/render/table.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// "3 MiB of this, 1 MiB of that", largest first.
std::string list_sizes(std::vector<std::pair<uint64_t, const char*>> parts, uint64_t least) {
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.first; });
  std::string text;
  for (const auto& [bytes, name] : parts) {
    if (bytes >= least) append_listed(text, format_size(bytes) + ' ' + name);
  }
  return text;
}

std::string cgroup_sentence(const FilledCgroup& group) {
  const std::string more = list_sizes({{group.page_cache, "of reclaimable page cache"},
                                       {group.unmapped_shared, "of tmpfs files and shared memory that no process maps"},
                                       {group.kernel, "of kernel memory"},
                                       {group.other_processes, "of other processes"},
                                       {group.profiler, "of mprofiler"}},
                                      std::max(group.charge / 100, kSmallestPage));
  return fmt::format("The cgroup is charged {}, {}.{}", format_size(group.charge),
                     group.limit == 0 ? "and has no limit" : "of a limit of " + format_size(group.limit),
                     more.empty() ? "" : " Beside that memory, the charge has " + more + '.');
}

std::vector<ProcessShare> largest_first(const ServiceMemory& memory) {
  std::vector<ProcessShare> shares = memory.sample.processes;
  std::ranges::stable_sort(shares, std::greater(), &ProcessShare::pss);
  return shares;
}

}  // namespace

Json json_of(const ServiceMemory& memory, const Trace& trace) {
  Json processes = Json::array();
  for (const ProcessShare& share : largest_first(memory)) {
    const logformat::Process& process = trace.process(share.process);
    processes.push_back({{"pid", process.pid},
                         {"pss", share.pss()},
                         {"private", share.private_bytes},
                         {"anon", share.anon},
                         {"shared", share.shared},
                         {"file", share.file},
                         {"swap", share.swap},
                         {"command", process.command}});
  }
  Json json = {{"total", memory.total()},
               {"anon", memory.sum(&ProcessShare::anon)},
               {"shared", memory.sum(&ProcessShare::shared)},
               {"file", memory.sum(&ProcessShare::file)},
               {"swap", memory.sum(&ProcessShare::swap)},
               {"profiler", memory.sum(&ProcessShare::profiler)},
               {"time", memory.sample.time},
               {"measured", memory.measured},
               {"notes", notes_on(memory)},
               {"cgroup", Json()},
               {"processes", std::move(processes)}};
  if (const auto group = filled_cgroup(memory)) {
    json["cgroup"] = {{"path", group->path},
                      {"charge", group->charge},
                      {"limit", group->limit == 0 ? Json() : Json(group->limit)},
                      {"page_cache", group->page_cache},
                      {"unmapped_shared", group->unmapped_shared},
                      {"kernel", group->kernel},
                      {"other_processes", group->other_processes},
                      {"profiler", group->profiler}};
  }
  return json;
}

std::vector<std::string> notes_on(const ServiceMemory& memory) {
  std::vector<std::string> notes;
  if (const auto group = filled_cgroup(memory)) notes.push_back(cgroup_sentence(*group));
  if (const size_t count = std::ranges::count(memory.sample.processes, true, &ProcessShare::is_rss)) {
    notes.push_back(
        fmt::format("The kernel did not give the proportional size of {}, so shared pages count in full there.",
                    counted(count, "process")));
  }
  if (const uint64_t bytes =
          std::ranges::max(memory.sample.processes, {}, &ProcessShare::reserved_huge).reserved_huge) {
    notes.push_back(fmt::format("At least {} more is in reserved huge pages (hugetlbfs), which the total leaves out.",
                                format_size(bytes)));
  }
  return notes;
}

std::string memory_text(const Explanation& explanation, bool is_full) {
  if (!explanation.memory) return "";
  const ServiceMemory& memory = *explanation.memory;
  const size_t count = memory.sample.processes.size();
  const std::string parts = list_sizes({{memory.sum(&ProcessShare::anon), "anonymous"},
                                        {memory.sum(&ProcessShare::shared), "shared"},
                                        {memory.sum(&ProcessShare::file), "of files"},
                                        {memory.sum(&ProcessShare::swap), "swapped"}},
                                       kSmallestPage);
  std::string text = wrap_paragraph(fmt::format("Memory{}: {}{} ({})",
                                                count == 1 ? "" : fmt::format(" of {}", counted(count, "process")),
                                                memory.measured ? "" : "about ", format_size(memory.total()), parts));
  std::vector<std::string> notes = notes_on(memory);
  if (const auto group = filled_cgroup(memory); group && group->limit == 0 && !is_full)
    std::erase(notes, cgroup_sentence(*group));
  for (const std::string& note : notes) text += wrap_paragraph(note);
  return text;
}

std::string processes_text(const Explanation& explanation, const std::vector<ReadMoment>& heaps, const Trace& trace,
                           size_t top) {
  constexpr size_t kLongestCommand = 50;
  if (!explanation.memory || explanation.memory->sample.processes.size() < 2) return "";
  const std::vector<ProcessShare> shares = largest_first(*explanation.memory);
  Table table{heaps.empty() ? "rrrrl" : "rrrrrrl"};
  const auto add = [&](std::vector<std::string> cells) {
    if (heaps.empty()) cells.erase(cells.begin() + 4, cells.begin() + 6);
    table.add(std::move(cells));
  };
  add({"pid", "share (PSS)", "private", "anon. RSS", "in use", "waste", "command"});
  for (const ProcessShare& share : std::span(shares).first(std::min(shares.size(), top))) {
    const logformat::Process& process = trace.process(share.process);
    const auto heap =
        std::ranges::find(heaps, share.process, [](const ReadMoment& read) { return read.moment.process; });
    add({std::to_string(process.pid), format_size(share.pss()), format_size(share.private_bytes),
         format_size(share.rss_anon), heap == heaps.end() ? "" : format_size(heap->live_bytes),
         heap == heaps.end() ? "" : format_size(heap->waste),
         printable(quote_command(process.command).substr(0, kLongestCommand))});
  }
  return "\nProcesses; --pid explains one\n" + table.text() +
         (shares.size() <= top ? "" : fmt::format("  and {} more\n", shares.size() - top));
}

}  // namespace mprofiler::analyzer
