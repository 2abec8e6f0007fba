#include "tracer/targets/inspection.h"

#include <fmt/core.h>

#include "logformat/allocators/known_allocators.h"
#include "logformat/support/units.h"
#include "tracer/os/console.h"
#include "tracer/sources/heap/store_reading.h"

namespace mprofiler::tracer {
namespace {

std::string title_of(const logformat::Process& process, const logformat::Reading& reading) {
  if (reading.threads.empty()) return fmt::format("process {}", process.pid);
  return fmt::format("process {} ({})", process.pid, reading.threads.front().name);
}

void name_allocators(logformat::Process& process, const HeapReaders& readers, const logformat::Reading& reading) {
  process.allocator = reading.allocator.empty() ? "other" : reading.allocator;
  for (const auto& reader : readers.all()) {
    if (reader->identity.allocator == reading.allocator) process.allocator_path = reader->identity.path;
    if (reader->identity.allocator == allocators::kGlibc.name) process.libc_version = reader->identity.version;
  }
}

std::string describe_heap(const logformat::Reading& reading) {
  uint64_t blocks = 0, in_use = 0, cached = 0;
  for (const logformat::BlockKind& kind : reading.kinds) {
    if (kind.state == logformat::BlockKind::State::in_use) {
      blocks += kind.blocks;
      in_use += kind.blocks * kind.usable;
    } else {
      cached += kind.blocks * kind.stride;
    }
  }
  return fmt::format("{}{}{} has {} in use ({}) and {} cached", reading.allocator, reading.version.empty() ? "" : " ",
                     reading.version, counted(blocks, "block"), format_size(in_use), format_size(cached));
}

std::string describe_pause(const logformat::Reading& reading) {
  if (reading.source == logformat::Reading::Source::core) return "";
  return reading.pause == 0 ? "; not paused, since it was idle" : "; paused for " + format_duration(reading.pause);
}

}  // namespace

void InspectionLog::add(const HeapReaders& readers, logformat::Process process, logformat::Residency sample,
                        HeapReading reading, std::optional<HeapReferences> references,
                        std::optional<MeteredProcess> metered) {
  using logformat::EventKind;
  const std::string title = title_of(process, reading.record);
  const bool has_heap = !readers.all().empty();
  if (recording_.settings().prints_stat) {
    say(fmt::format("{}: {}RssAnon {}{}", title, has_heap ? describe_heap(reading.record) + "; " : "",
                    format_size(sample.rss_anon), describe_pause(reading.record)));
  }
  for (const std::string& problem : reading.record.problems) say(fmt::format("{}: problem: {}", title, problem));
  for (const std::string& refusal : readers.refusals()) recording_.add_gap(fmt::format("{}: {}", title, refusal));
  if (!has_heap && readers.refusals().empty()) {
    recording_.add_notice(
        {fmt::format("no heap of glibc, jemalloc, tcmalloc or mimalloc was found in {}, so only its mappings and their "
                     "resident pages are known",
                     title)});
  }

  logformat::LogWriter& log = recording_.log();
  const uint64_t time = recording_.now();
  process.origin = logformat::Process::Origin::inspection;
  process.start_time = time;
  name_allocators(process, readers, reading.record);
  const auto id = static_cast<logformat::ProcessId>(log.add(process));
  const auto first_thread = static_cast<logformat::ThreadId>(log.add(logformat::Thread{id, process.pid}));
  for (const logformat::ReadThread& thread : reading.record.threads) {
    const auto index = thread.tid == process.pid
                           ? first_thread
                           : static_cast<logformat::ThreadId>(log.add(logformat::Thread{id, thread.tid}));
    if (!thread.name.empty()) log.add(logformat::ThreadName{index, thread.name});
  }
  sink_.totals().pids.push_back(process.pid);
  sink_.totals().threads += reading.record.threads.size();
  const auto add_event = [&](EventKind kind, uint64_t index) {
    sink_.add({.time = time, .size = index, .thread = first_thread, .kind = kind});
  };
  add_event(EventKind::process_start, 0);

  sample.process = id;
  sample.time = time;
  sample.reason = logformat::Residency::Reason::mark;
  sample.still = true;
  const uint32_t sample_index = log.add(sample);
  reading.record.sample = sample_index;
  // That of a core also says what is missing from the file, and how residency was judged.
  if (has_heap || reading.record.source == logformat::Reading::Source::core)
    store_reading(recording_, std::move(reading), has_heap ? std::move(references) : std::nullopt);
  add_event(EventKind::residency, sample_index);
  add_event(EventKind::process_end, 0);
  if (!metered) return;
  metered->share.process = id;
  metered->share.sample = sample_index + 1;
  metered_.push_back(std::move(*metered));
}

}  // namespace mprofiler::tracer
