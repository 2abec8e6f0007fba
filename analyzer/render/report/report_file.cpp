#include "analyzer/render/report/report_file.h"

#include <fmt/core.h>

#include "analyzer/render/report/html.h"
#include "analyzer/render/report/moment_parts.h"
#include "analyzer/render/report/result_columns.h"

namespace mprofiler::analyzer {
namespace {

// Above this many events, each moment and each process costs a noticeable replay.
constexpr uint64_t kLargeTrace = 2'000'000;
constexpr size_t kProcessesListed = 1000;
constexpr size_t kProcessesInDetail = 24, kProcessesOfLargeTrace = 6;

// Parts of a lower tier go in first.
enum class Tier { outline, opening, sections, key_moments, key_blocks, other_processes, fillers, more_blocks };

struct Candidate {
  Tier tier = Tier::outline;
  size_t rank = 0;    // within the tier
  std::string name;   // a later candidate replaces an earlier one of the same name
  std::string needs;  // a part without which this one is of no use
  std::string element;
  UsedIds used_ids;
};

// A forked child's moments are as costly as if it had made the calls that it inherits.
bool is_large(const Trace& trace, std::span<const ProcessId> processes) {
  uint64_t events = trace.event_count();
  for (const ProcessId process : processes) events += trace.process(process).fork_position;
  return events > kLargeTrace;
}

class ReportBuilder {
 public:
  ReportBuilder(const PageData& data, const ReportOptions& options)
      : data_(&data), options_(&options), cells_(data.analysis().sites()) {}

  std::string build() {
    std::vector<ProcessId> processes = data_->processes(options_->chosen);
    processes.resize(std::min(processes.size(), kProcessesListed));
    std::vector<std::string> sections;
    for (auto& [name, part] : data_->sections(options_->max_size / 5)) {
      sections.push_back(name);
      offer(Tier::sections, 0, "section/" + name, "", std::move(part));
    }
    offer(Tier::outline, 0, "main", "", data_->outline(processes, sections));
    offer(Tier::opening, 1, "usage", "", data_->usage());
    offer(Tier::opening, 2, "series", "", data_->series(0, data_->analysis().trace().duration()));
    processes.resize(std::min(processes.size(), kProcessesInDetail));
    large_ = is_large(data_->analysis().trace(), processes);
    if (large_) processes.resize(std::min(processes.size(), kProcessesOfLargeTrace));
    data_->analysis().keep_starts(processes);
    for (size_t rank = 0; rank < processes.size(); ++rank) offer_process(processes[rank], rank);
    for (const uint32_t pid : bare_pids(data_->analysis().trace())) {
      offer(Tier::other_processes, pid, fmt::format("samples/{}", pid), "", data_->samples(pid));
    }
    return assemble();
  }

 private:
  void offer(Tier tier, size_t rank, const std::string& name, const std::string& needs, Part part) {
    candidates_.push_back({tier, rank, name, needs, part_element(name, part.pack()), std::move(part.used_ids)});
  }

  MomentDetail detail_of(const Bookmark& bookmark, bool in_first_process) const {
    // An inspection has no calls to step through.
    if (data_->analysis().trace().quality().inspected) {
      return {.stacks = 4000, .cells = in_first_process ? 32768U : 4096U, .blocks = {20'000, 400'000}};
    }
    if (bookmark.roles.empty() || !in_first_process) {
      return {.events_before = 150, .events_after = 50, .stacks = 300, .cells = 4096, .blocks = {8000, 200'000}};
    }
    return {.events_before = 1000, .events_after = 200, .stacks = 4000, .cells = 32768, .blocks = {20'000, 400'000}};
  }

  void offer_process(ProcessId process, size_t process_rank) {
    const bool first = process_rank == 0;
    const size_t fillers = large_ ? (first ? 12 : 0) : (first ? 30 : 6);
    ProcessParts parts = data_->process(process, options_->chosen, fillers);
    const std::string name = fmt::format("process/{}", index_of(process));
    const Tier tier = first ? Tier::outline : Tier::other_processes;
    offer(tier, process_rank, name, "", std::move(parts.history));
    if (parts.usage) {
      offer(Tier::other_processes, process_rank, fmt::format("usage/{}", index_of(process)), name,
            std::move(*parts.usage));
    }

    std::vector<MomentRequest> requests;
    requests.reserve(parts.bookmarks.size());
    for (const Bookmark& bookmark : parts.bookmarks) requests.push_back({bookmark.moment, detail_of(bookmark, first)});
    for (size_t index = 0; first && index < requests.size(); ++index) {
      requests[index].detail.of_service = index == 0 || (!large_ && !parts.bookmarks[index].roles.empty());
    }
    capture_moments(
        data_->analysis(), requests,
        [&](size_t index, MomentParts moment) {
          const Bookmark& bookmark = parts.bookmarks[index];
          const bool key = first && !bookmark.roles.empty();
          const Tier own = index == 0 ? std::max(tier, Tier::opening) : key ? Tier::key_moments : Tier::fillers;
          const size_t rank = index == 0 ? process_rank : index;
          const std::string place = fmt::format("{}/{}", index_of(process), bookmark.moment.position);
          offer(own, rank, "moment/" + place, name, std::move(moment.facts));
          for (size_t version = 0; version < moment.maps.size(); ++version) {
            const Tier of_blocks = key ? Tier::key_blocks : Tier::more_blocks;
            offer(version == 0 ? own : of_blocks, rank, "map/" + place, "moment/" + place,
                  std::move(moment.maps[version]));
          }
        },
        &cells_);
  }

  std::string assemble() {
    std::ranges::stable_sort(candidates_, {}, [](const Candidate& one) { return std::pair(one.tier, one.rank); });
    const uint64_t room = minus_or_zero(options_->max_size, page_html(" ").size());
    const uint64_t room_for_parts = room - room / 4;
    std::map<std::string, const Candidate*> taken;
    uint64_t used = 0;
    for (const Candidate& candidate : candidates_) {
      if (!candidate.needs.empty() && !taken.contains(candidate.needs)) continue;
      const auto earlier = taken.find(candidate.name);
      const uint64_t with =
          used + candidate.element.size() - (earlier == taken.end() ? 0 : earlier->second->element.size());
      if (with > room_for_parts && candidate.tier == Tier::outline) {
        throw Error("even the smallest report of this trace is over the size limit; raise --max-size");
      }
      if (with > room_for_parts) continue;
      taken[candidate.name] = &candidate;
      used = with;
    }

    std::string elements;
    std::vector<const UsedIds*> used_ids;
    for (const auto& entry : taken) {
      elements += entry.second->element;
      used_ids.push_back(&entry.second->used_ids);
    }
    return page_html(elements + names_element(used_ids, room - used));
  }

  std::string names_element(const std::vector<const UsedIds*>& used_ids, uint64_t room) const {
    // Names shrink to a tenth or less. The first allowance also bounds the time that the page takes to open.
    for (uint64_t allowance = std::min(8 * room, 12 * kMiB);; allowance /= 2) {
      Part names;
      const bool complete = add_name_columns(names, data_->analysis(), used_ids, allowance);
      names["complete"].add(complete ? 1 : 0);
      std::string element = part_element("names", names.pack());
      if (element.size() <= room || allowance == 0) return element;
    }
  }

  const PageData* data_;
  const ReportOptions* options_;
  bool large_ = false;
  CellMemory cells_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::string report_html(const PageData& data, const ReportOptions& options) {
  return ReportBuilder(data, options).build();
}

}  // namespace mprofiler::analyzer
