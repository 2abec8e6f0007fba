#include "analyzer/render/reading_output.h"

#include <fmt/core.h>

#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

using BlockState = logformat::BlockKind::State;

// With their headers.
uint64_t bytes_in_state(const Reading& reading, BlockState state) {
  uint64_t bytes = 0;
  for (const logformat::BlockKind& kind : reading.record.kinds)
    bytes += kind.state == state ? kind.blocks * kind.stride : 0;
  return bytes;
}

std::vector<const logformat::ReadThread*> threads_of_arena(const Snapshot& snapshot, uint32_t arena) {
  std::vector<const logformat::ReadThread*> threads;
  if (!snapshot.reading) return threads;
  for (const logformat::ReadThread& thread : snapshot.reading->record.threads) {
    if (thread.has_arena && thread.arena == arena) threads.push_back(&thread);
  }
  return threads;
}

Json sizes_json(const Reading& reading) {
  std::map<uint64_t, uint64_t> blocks_by_size;
  for (const logformat::BlockKind& kind : reading.record.kinds) {
    if (kind.state == BlockState::in_use && kind.blocks != 0) blocks_by_size[kind.usable] += kind.blocks;
  }
  Json sizes = Json::array();
  for (const auto& [size, blocks] : blocks_by_size)
    sizes.push_back({{"size", size}, {"blocks", blocks}, {"bytes", size * blocks}});
  return sizes;
}

Json read_threads_json(const Reading& reading) {
  std::map<uint32_t, uint64_t> cached;
  for (const logformat::BlockKind& kind : reading.record.kinds) {
    if (kind.state == BlockState::cached) cached[kind.tid] += kind.blocks * kind.stride;
  }
  Json threads = Json::array();
  for (const logformat::ReadThread& thread : reading.record.threads) {
    threads.push_back({{"tid", thread.tid},
                       {"name", thread.name},
                       {"arena", thread.has_arena ? Json(thread.arena) : Json()},
                       {"cached", cached[thread.tid]}});
  }
  return threads;
}

}  // namespace

Json json_of(const Reading& reading) {
  const logformat::Reading& record = reading.record;
  uint64_t heap = 0;
  for (const Region& region : reading.regions) heap += region.range.size();
  Json settings = Json::object();
  for (const auto& [name, value] : record.settings) settings[name] = value;
  return {{"source", reading.is_of_core() ? "core" : "process"},
          {"allocator", record.allocator},
          {"version", record.version},
          {"pause", record.pause},
          {"blocks", reading.live_blocks},
          {"in_use", reading.live_bytes},
          {"headers", bytes_in_state(reading, BlockState::in_use) - reading.live_bytes},
          {"cached", bytes_in_state(reading, BlockState::cached)},
          {"deferred", bytes_in_state(reading, BlockState::deferred)},
          {"free_runs", reading.free_runs.bytes()},
          {"heap", heap},
          {"unread", reading.unread.bytes()},
          {"problems", record.problems},
          {"settings", std::move(settings)},
          {"threads", read_threads_json(reading)},
          {"sizes", sizes_json(reading)}};
}

std::optional<uint32_t> arena_of(const Finding& finding, const Stacks& stacks) {
  if (finding.stack == StackId::none || stacks.caller_of(finding.stack) == StackId::none) return std::nullopt;
  return stacks.location(stacks.locations_of(stacks.frame_of(stacks.caller_of(finding.stack))).front()).arena;
}

Json threads_json(const Snapshot& snapshot, uint32_t arena) {
  Json tids = Json::array();
  for (const logformat::ReadThread* thread : threads_of_arena(snapshot, arena)) tids.push_back(thread->tid);
  return tids;
}

std::vector<std::string> notes_on_reading(const Snapshot& snapshot) {
  const Reading& reading = *snapshot.reading;
  std::vector<std::string> notes = reading.record.problems;
  if (const uint64_t unread = snapshot.usage.ledger.other_items.unread; unread != 0) {
    notes.push_back(format_size(unread) + " of the heap could not be read, and count as other.");
  }
  if (!reading.record.residency_basis.empty()) notes.push_back(reading.record.residency_basis);
  const uint64_t cached = bytes_in_state(reading, BlockState::cached);
  if (cached >= kNotable && cached >= snapshot.usage.ledger.waste() / 10) {
    notes.push_back(
        fmt::format("The threads' caches hold {} of freed blocks, which count as free.", format_size(cached)));
  }
  if (snapshot.stacks_are_estimated) {
    notes.emplace_back(
        "The ledger was read from the allocator. Which line allocated a block is an estimate, from the calls that were "
        "recorded; blocks that none of those explains are named by their size.");
  }
  return notes;
}

std::string whereabouts_text(const Finding& finding, const Snapshot& snapshot, const Analysis& analysis) {
  constexpr size_t kNamedThreads = 3;
  const auto arena = arena_of(finding, analysis.stacks());
  if (!arena) return "";
  std::string text = finding.live_blocks == 0
                         ? ""
                         : fmt::format("In use: {} of this size ({}). ", counted(finding.live_blocks, "block"),
                                       format_size(finding.live_bytes));
  const auto& regions = snapshot.usage.regions;
  if (std::ranges::all_of(regions, [](const RegionUsage& usage) { return usage.region.arena == 0; })) return text;

  const auto threads = threads_of_arena(snapshot, *arena);
  std::string names;
  for (size_t index = 0; index < std::min(threads.size(), kNamedThreads); ++index) {
    const logformat::ReadThread& thread = *threads[index];
    append_listed(names,
                  thread.name.empty() ? std::to_string(thread.tid) : fmt::format("{} ({})", thread.tid, thread.name));
  }
  if (threads.size() > kNamedThreads) names += fmt::format(" and {} more", threads.size() - kNamedThreads);
  text += finding.arenas > 1
              ? fmt::format("The waste lies in {} arenas, most of all in arena {}", finding.arenas, *arena)
              : fmt::format("The waste lies in arena {}", *arena);
  return text + (threads.empty()
                     ? ". "
                     : fmt::format(", which serves the {} {}. ", threads.size() == 1 ? "thread" : "threads", names));
}

std::string inspection_heading(const Snapshot& snapshot, const Trace& trace) {
  const logformat::Reading& record = snapshot.reading->record;
  return fmt::format("{} process {}, with {} and {}{}\n",
                     snapshot.reading->is_of_core() ? "The core of" : "An inspection of",
                     trace.process(snapshot.moment.process).pid, trim(record.allocator + ' ' + record.version),
                     counted(record.threads.size(), "thread"),
                     record.pause == 0 ? "" : "; it was paused for " + format_duration(record.pause));
}

std::string sampling_command(const Trace& trace) {
  const bool can_attach = trace.start().processor == "x86-64" && !trace.quality().is_of_core;
  return can_attach ? "mprofiler --sample 512K -p PID" : "mprofiler --sample 512K COMMAND";
}

std::string next_steps_text(const Trace& trace) {
  Table table{"ll"};
  table.add({"which sizes grow", "inspect it again later, then manalyze diff BEFORE AFTER"});
  table.add({"which lines allocate them", sampling_command(trace) + ", while it does its work"});
  return "\nTo find out\n" + table.text();
}

}  // namespace mprofiler::analyzer
