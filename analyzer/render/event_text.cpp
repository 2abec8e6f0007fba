#include "analyzer/render/event_text.h"

#include <fmt/core.h>

#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// The name of an event's mark or pool.
const std::string* label_of(const Event& event, const Trace& trace) {
  if (event.kind == EventKind::mark) return &trace.marks()[event.size].name;
  const bool in_pool = event.kind == EventKind::pool_allocate || event.kind == EventKind::pool_release;
  return in_pool ? &trace.labels()[event.usable] : nullptr;
}

// Its call alone would make it look like one that counts among malloc's.
bool is_counted_apart(EventKind kind) {
  return kind == EventKind::extra_allocate || kind == EventKind::extra_release || is_of_object(kind);
}

void add_location(Json& json, const Location& location) {
  json["function"] = location.function;
  json["file"] = location.file;
  json["line"] = location.line;
}

}  // namespace

bool has_address(EventKind kind) { return kind <= EventKind::pool_release || is_counted_apart(kind); }

const char* name_of(EventKind kind) {
  constexpr const char* kOfTarget[] = {"allocate",
                                       "release",
                                       "failed_realloc",
                                       "brk",
                                       "map",
                                       "unmap",
                                       "pool_allocate",
                                       "pool_release",
                                       "thread_start",
                                       "thread_end",
                                       "trim",
                                       "mallopt",
                                       "extra_allocate",
                                       "extra_release",
                                       "thread_create",
                                       "shm_attach",
                                       "object_allocate",
                                       "object_release",
                                       "extra_object_allocate",
                                       "extra_object_release"};
  constexpr const char* kOfTracer[] = {"process_start", "process_end", "residency", "mark"};
  if (kind == kRecordingEnd) return "recording_end";
  const auto number = static_cast<size_t>(kind);
  if (number < std::size(kOfTarget)) return kOfTarget[number];
  const size_t offset = number - static_cast<size_t>(EventKind::process_start);
  return offset < std::size(kOfTracer) ? kOfTracer[offset] : "unknown";
}

const char* name_of(Call call) {
  constexpr const char* kNames[] = {"none", "malloc", "calloc",   "realloc", "memalign", "new",    "new[]",
                                    "free", "delete", "delete[]", "mmap",    "mremap",   "munmap", "sbrk"};
  return static_cast<size_t>(call) < std::size(kNames) ? kNames[static_cast<size_t>(call)] : "unknown";
}

Event with_released_block(const Step& step) {
  Event event = step.process.trace().as_shown(step.event, step.index);
  const EventKind kind = as_block_kind(event.kind);
  const StackClues& clues = is_of_object(event.kind) ? step.process.objects().clues() : step.process.clues();
  const bool frees_heap_block = kind == EventKind::release || kind == EventKind::extra_release;
  const bool frees_block = frees_heap_block || event.kind == EventKind::pool_release;
  // Extra samples are kept out of `released`, which all totals count.
  const Block* block = step.released.empty() ? clues.freed_by(step.index) : &step.released.front();
  if (block == nullptr || (!frees_block && event.kind != EventKind::unmap)) return event;
  event.stack = block->stack;
  if (frees_block) event.size = block->size();
  if (frees_heap_block) event.usable = block->usable;
  return event;
}

std::string event_line(uint64_t index, const Event& event, const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  std::string what = event.call == Call::none ? name_of(event.kind) : name_of(event.call);
  if (event.call == Call::realloc && event.kind == EventKind::release) what = "realloc frees";
  if (is_counted_apart(event.kind)) what = name_of(event.kind);
  std::string size, detail;
  if (event.kind == EventKind::brk) {
    size = fmt::format("{:+}", static_cast<int64_t>(event.address - event.size));
  } else if (has_address(event.kind)) {
    size = std::to_string(event.size);
  } else if (event.kind == EventKind::residency) {
    detail = "RssAnon " + format_size(trace.samples()[event.size].rss_anon);
  } else if (event.kind == EventKind::process_start) {
    detail = trace.process(trace.process_of(event.thread)).executable;
  } else if (event.kind == EventKind::mallopt) {
    detail = fmt::format("parameter {} = {}", static_cast<int64_t>(event.address), static_cast<int64_t>(event.size));
  }
  if (event.stack != StackId::none) detail = analysis.sites().describe(analysis.sites().of(event.stack));
  if (const std::string* label = label_of(event, trace)) detail += detail.empty() ? *label : " in " + *label;

  std::string line = fmt::format("{:>10} {:>11.6f}s {:>7}  {:<14}  {:<12} {:>10}  {}", index,
                                 static_cast<double>(event.time) / 1e9, trace.thread(event.thread).tid, what,
                                 has_address(event.kind) ? fmt::format("{:x}", event.address) : "", size, detail);
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

void fill_event_json(Json& json, uint64_t index, const Event& event, const Analysis& analysis, size_t frames) {
  const Trace& trace = analysis.trace();
  json.clear();
  json["index"] = index;
  json["time"] = event.time;
  json["pid"] = trace.process(trace.process_of(event.thread)).pid;
  json["tid"] = trace.thread(event.thread).tid;
  json["kind"] = name_of(event.kind);
  if (event.call != Call::none) json["call"] = name_of(event.call);
  if (has_address(event.kind)) {
    json["address"] = event.address;
    json[event.kind == EventKind::brk ? "old_break" : "size"] = event.size;
  } else if (event.kind == EventKind::residency) {
    json["rss_anon"] = trace.samples()[event.size].rss_anon;
  } else if (event.kind == EventKind::mallopt) {
    json["parameter"] = static_cast<int64_t>(event.address);
    json["value"] = static_cast<int64_t>(event.size);
  }
  if (event.kind <= EventKind::release || is_counted_apart(event.kind)) json["usable"] = event.usable;
  if (const std::string* label = label_of(event, trace)) json["name"] = *label;
  if (event.stack == StackId::none) return;

  add_location(json, analysis.sites().location(analysis.sites().of(event.stack)));
  if (frames == 0) return;
  const std::vector<LocationId> ids = analysis.stacks().expand(event.stack);
  for (size_t depth = 0; depth < std::min(ids.size(), frames); ++depth) {
    add_location(json["stack"].emplace_back(), analysis.stacks().location(ids[depth]));
  }
}

}  // namespace mprofiler::analyzer
