#include "tracer/recording/event_sink.h"

#include <fmt/core.h>

#include "tracer/os/console.h"

namespace mprofiler::tracer {

using logformat::Call;
using logformat::EventKind;

const char* call_name(Call call) {
  static constexpr std::array<const char*, logformat::kCallCount> kNames = {
      "none", "malloc", "calloc",       "realloc", "memalign", "new",    "new_array",
      "free", "delete", "delete_array", "mmap",    "mremap",   "munmap", "sbrk"};
  return static_cast<size_t>(call) < kNames.size() ? kNames[static_cast<size_t>(call)] : "unknown";
}

EventSink::EventSink(Recording& recording)
    : recording_(recording),
      log_(recording.log()),
      prints_(recording.settings().prints_log || recording.settings().prints_stack) {
  if (recording.settings().prints_stack) recording.stacks().keep_for_printing();
}

bool EventSink::is_full() {
  const std::optional<uint64_t> limit = recording_.settings().max_size;
  if (limit && !is_full_ && log_.expected_bytes() >= *limit - *limit / 8) {
    // The guess is high on purpose. What is left is for symbols and the end of the log.
    log_.flush_and_wait();
    is_full_ = log_.bytes_written() >= *limit - *limit / 4;
    if (is_full_) events_until_size_check_ = 0;
  }
  return is_full_;
}

bool EventSink::has_room_for(const logformat::Event& event) {
  constexpr uint32_t kEventsBetweenChecks = 512;
  events_until_size_check_ = is_full() ? 0 : kEventsBetweenChecks;
  return !is_full_ || event.kind == EventKind::process_end;
}

void EventSink::count_rare(const logformat::Event& event) {
  if (event.kind == EventKind::brk) ++totals_.break_changes;
  if (as_block_kind(event.kind) == EventKind::extra_allocate) ++totals_.extra_samples;
  if (event.kind == EventKind::map || (event.kind == EventKind::unmap && event.call != Call::mremap)) {
    ++totals_.calls[static_cast<uint8_t>(event.call) % 16];
  }
}

void EventSink::print(const logformat::Event& event) {
  std::string text = fmt::format("{:12.6f} thread {} ", static_cast<double>(event.time) / 1e9, index_of(event.thread));
  if (event.kind == EventKind::allocate || event.kind == EventKind::map) {
    text += fmt::format("{} {} bytes at {:#x}\n", call_name(event.call), event.size, event.address);
  } else if (event.kind == EventKind::release || event.kind == EventKind::unmap) {
    text += fmt::format("{} releases {:#x}\n", call_name(event.call), event.address);
  } else if (event.kind == EventKind::brk) {
    text += fmt::format("brk {:#x} to {:#x}\n", event.size, event.address);
  } else {
    return;
  }
  if (recording_.settings().prints_stack) {
    for (const std::string& line : recording_.stacks().describe(event.stack)) text += "    " + line + '\n';
  }
  print_text(text);
}

uint32_t EventSink::label(const std::string& text) {
  const auto [entry, is_new] = labels_.try_emplace(text);
  if (is_new) entry->second = log_.add(logformat::Label{text});
  return entry->second;
}

uint32_t EventSink::counter_series(uint32_t pid, const std::string& name) {
  const auto [entry, is_new] = counters_.try_emplace({pid, name});
  if (is_new) entry->second = log_.add(logformat::Series{.name = name, .source = "program", .pid = pid});
  return entry->second;
}

}  // namespace mprofiler::tracer
