#include "analyzer/trace/trace.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "analyzer/trace/suppressions.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

using logformat::Process;
using EndReason = logformat::RecordingEnd::Reason;

constexpr const char* kNoCalls =
    "an inspection holds one moment and no calls; record with `mprofiler -p PID` or launch the program under mprofiler";

void make_printable(std::initializer_list<std::string*> texts) {
  for (std::string* text : texts) *text = printable(*text);
}

logformat::RecordingStart load_start(const logformat::LogReader& log, const std::string& path) {
  auto records = log.load<logformat::RecordingStart>();
  if (records.empty()) {
    throw logformat::FormatError(
        fmt::format("{} holds no recording: {}", printable(path), log.damage().value_or("it ends after its header")));
  }
  logformat::RecordingStart& start = records.front();
  if (!is_page_size(start.page_size)) {
    throw logformat::FormatError(
        fmt::format("{} has pages of {} bytes, and manalyze knows only those of 4, 16 and 64 KiB", printable(path),
                    start.page_size));
  }
  make_printable({&start.processor, &start.tool_version, &start.working_directory, &start.kernel, &start.huge_pages});
  for (std::string& word : start.command) make_printable({&word});
  for (logformat::KeyValue& extra : start.extras) make_printable({&extra.key, &extra.value});
  return start;
}

struct ObjectReadingInfo : ReadingInfo {
  static constexpr uint16_t kKind = logformat::ObjectReading::kKind;
};

template <class Record>
uint32_t first_index(const logformat::LogReader& log, uint32_t since) {
  const auto chunks = log.chunks(Record::kKind, since);
  return chunks.empty() ? 0 : chunks.front().first;
}

// No part serves two readings of one kind, or a small file could cost any time.
void claim_parts(const ReadingInfo& reading, const logformat::LogReader& log, uint64_t& parts_used) {
  const bool reuses_parts = reading.part_count != 0 && reading.first_part < parts_used;
  parts_used = std::max(parts_used, uint64_t{reading.first_part} + reading.part_count);
  if (reuses_parts || parts_used > log.count(logformat::ReadingPart::kKind)) {
    throw logformat::FormatError("a reading names unknown parts");
  }
}

}  // namespace

Trace::Trace(logformat::TraceLocation location, std::vector<std::string> suppressions, bool leaves_out_objects)
    : location_(std::move(location)),
      log_(location_.log_path),
      start_(load_start(log_, location_.log_path)),
      types_(stacks_),
      leaves_out_objects_(leaves_out_objects),
      suppressions_(std::move(suppressions)) {
  use_its_page_size();
  load_chunks(0);
}

RecordingState Trace::recording_state() const {
  if (end_) return RecordingState::ended;
  // In this order, since the recorder writes the end before it lets go.
  return log_.has_writer() || log_.has_grown() ? RecordingState::under_way : RecordingState::abandoned;
}

bool Trace::read_on() {
  const uint32_t since = log_.chunk_count();
  log_.read_on();
  return load_chunks(since);
}

bool Trace::load_chunks(uint32_t since) {
  load_processes(since);
  const bool has_new_stacks = stacks_.read_on(log_, since, processes_);
  types_.read_on(log_, since);
  if (has_new_stacks) suppressed_ = suppressed_stacks(stacks_, suppressions_);
  load_threads(since);
  load_names(since);
  load_samples(since);
  load_readings(since);
  if (!leaves_out_objects_) load_object_readings(since);
  find_end(since);
  load_notices(since);
  judge_quality();
  return has_new_stacks;
}

void Trace::load_processes(uint32_t since) {
  for (Process& process : log_.load<Process>(since)) {
    const bool is_forked = process.origin == Process::Origin::fork;
    if (is_forked && index_of(process.parent) >= processes_.size()) {
      throw logformat::FormatError("a process names an unknown parent");
    }
    if (std::max(process.heap_start, process.initial_break) >= logformat::limits::kAddressEnd) {
      throw logformat::FormatError("a process's heap lies outside the address space");
    }
    make_printable({&process.executable, &process.allocator, &process.allocator_path, &process.libc_version});
    for (std::string& word : process.command) make_printable({&word});
    for (logformat::KeyValue& setting : process.allocator_settings) make_printable({&setting.key, &setting.value});
    joined_late_.push_back(process.origin == Process::Origin::attach ||
                           (is_forked && joined_late_[index_of(process.parent)]));
    quality_.attached_late |= joined_late_.back();
    quality_.inspected |= process.origin == Process::Origin::inspection;
    processes_.push_back(std::move(process));
  }
  samples_by_process_.resize(processes_.size());
  has_whole_reading_.resize(processes_.size());
  stalls_.resize(processes_.size());
  for (const logformat::Stall& stall : log_.load<logformat::Stall>(since)) {
    if (index_of(stall.process) >= processes_.size()) throw logformat::FormatError("a stall has an unknown process");
    stalls_[index_of(stall.process)].push_back(stall);
  }
}

void Trace::find_end(uint32_t since) {
  log_.for_each<logformat::RecordingEnd>([&](const logformat::RecordingEnd& end) { end_ = end; }, since);
  const auto chunks = log_.chunks(logformat::kEventChunk);
  const uint64_t last_event_time = chunks.empty() ? 0 : chunks.back().header.end_time;
  if (!end_) {
    duration_ = std::max(duration_, last_event_time);
    const auto lasts_until = [&](const auto& record) { duration_ = std::max(duration_, record.time); };
    log_.for_each<SampleInfo>(lasts_until, since);
    log_.for_each<logformat::Heartbeat>(lasts_until, since);
    log_.for_each<logformat::SeriesPoint>(lasts_until, since);
    log_.for_each<logformat::StackSample>(lasts_until, since);
    return;
  }
  duration_ = std::max(last_event_time, end_->time);
  if (end_->reason == EndReason::target_ended) return;

  // mprofiler ends every process that still runs with a last event.
  first_closing_event_ = event_count();
  for (auto chunk = chunks.rbegin();
       chunk != chunks.rend() && first_closing_event_ == chunk->first + chunk->header.count; ++chunk) {
    const auto decoder = log_.decode_events(*chunk);
    first_closing_event_ = chunk->first;
    Event event;
    for (uint64_t index = chunk->first; decoder->read({&event, 1}) == 1; ++index) {
      if (event.kind != EventKind::process_end) first_closing_event_ = index + 1;
    }
  }
}

void Trace::load_samples(uint32_t since) {
  const size_t known = samples_.size();
  append(samples_, log_.load<SampleInfo>(since));
  for (uint32_t index = known; index < samples_.size(); ++index) {
    const uint32_t process = index_of(samples_[index].process);
    if (process >= processes_.size()) throw logformat::FormatError("a residency sample has an unknown process");
    samples_by_process_[process].push_back(index);
  }
}

void Trace::load_readings(uint32_t since) {
  uint32_t index = first_index<ReadingInfo>(log_, since);
  for (ReadingInfo& reading : log_.load<ReadingInfo>(since)) {
    claim_parts(reading, log_, parts_of_readings_);
    readings_without_sample_.emplace_back(index++, std::move(reading));
  }
  // The log can end between a reading and its sample.
  const auto has_sample = [&](const auto& entry) { return entry.second.sample < samples_.size(); };
  for (const auto& entry : readings_without_sample_) {
    if (!has_sample(entry)) continue;
    const ReadingInfo& reading = entry.second;
    readings_by_sample_[reading.sample] = entry.first;
    if (reading.has_blocks_in_use) has_whole_reading_[index_of(samples_[reading.sample].process)] = true;
    quality_.is_of_core |= reading.source == logformat::Reading::Source::core;
    has_gaps_ |= quality_.inspected && !reading.problems.empty();
  }
  std::erase_if(readings_without_sample_, has_sample);
}

std::optional<uint32_t> Trace::reading_with(uint32_t sample) const {
  const auto found = readings_by_sample_.find(sample);
  return found != readings_by_sample_.end() ? std::optional(found->second) : std::nullopt;
}

void Trace::load_object_readings(uint32_t since) {
  uint32_t index = first_index<ObjectReadingInfo>(log_, since);
  for (const ObjectReadingInfo& reading : log_.load<ObjectReadingInfo>(since)) {
    claim_parts(reading, log_, parts_of_object_readings_);
    object_readings_by_sample_[reading.sample] = index++;
  }
}

std::optional<uint32_t> Trace::object_reading_with(uint32_t sample) const {
  const auto found = object_readings_by_sample_.find(sample);
  return found != object_readings_by_sample_.end() ? std::optional(found->second) : std::nullopt;
}

ThreadId Trace::first_thread_of(ProcessId id) const {
  return static_cast<ThreadId>(std::ranges::find(threads_, id, &ThreadInfo::process) - threads_.begin());
}

void Trace::load_threads(uint32_t since) {
  for (const logformat::Thread& thread : log_.load<logformat::Thread>(since)) {
    if (index_of(thread.process) >= processes_.size()) throw logformat::FormatError("a thread has an unknown process");
    threads_.push_back({thread.process, thread.tid});
  }
  log_.for_each<logformat::ThreadName>(
      [&](const logformat::ThreadName& name) {
        if (index_of(name.thread) >= threads_.size()) throw logformat::FormatError("a name is of an unknown thread");
        threads_[index_of(name.thread)].name = printable(name.name);
      },
      since);
}

void Trace::load_names(uint32_t since) {
  for (const logformat::Label& label : log_.load<logformat::Label>(since)) labels_.push_back(printable(label.text));
  for (logformat::Mark& mark : log_.load<logformat::Mark>(since)) {
    if (index_of(mark.process) >= processes_.size()) throw logformat::FormatError("a mark has an unknown process");
    make_printable({&mark.name});
    marks_.push_back(std::move(mark));
  }
  for (logformat::Series& one : log_.load<logformat::Series>(since)) {
    make_printable({&one.name, &one.source, &one.unit, &one.unavailable});
    series_.push_back(std::move(one));
  }
}

void Trace::load_notices(uint32_t since) {
  for (const logformat::Notice& notice : log_.load<logformat::Notice>(since)) {
    quality_.lost_events += std::min(notice.lost_events, UINT64_MAX - quality_.lost_events);
    has_gaps_ |= notice.incomplete;
    if (!notice.text.empty()) quality_.notices.push_back(printable(notice.text));
  }
}

void Trace::judge_quality() {
  Quality& quality = quality_;
  quality.cut_short = !end_ || log_.damage() || end_->events > event_count();
  const EndReason reason = end_ ? end_->reason : EndReason::target_ended;
  quality.ended_early = !end_ || reason != EndReason::target_ended || quality.inspected;
  quality.traces_allocations = start_.traces_allocations;
  quality.sampled = start_.sample_bytes != 0;
  quality.complete = !quality.cut_short && quality.lost_events == 0 && !has_gaps_;

  quality.labels.clear();
  const auto label = [&](bool applies, std::string text) {
    if (applies) quality.labels.push_back(std::move(text));
  };
  label(quality.cut_short,
        fmt::format("The trace is incomplete: {}. Results cover the intact part, and the program may have run on.",
                    log_.damage().value_or("it was cut short or is still being written")));
  label(reason != EndReason::target_ended,
        fmt::format("The recording ended before the program did, {}. The program may have freed its blocks later.",
                    reason == EndReason::duration     ? "after its --duration"
                    : reason == EndReason::size_limit ? "at its --max-size"
                                                      : "because it was stopped"));
  label(quality.lost_events != 0,
        fmt::format("The trace is incomplete: {} events were lost.", format_count(quality.lost_events)));
  label(has_gaps_, quality.inspected ? "The inspection is incomplete: part of the memory could not be read."
                                     : "The trace is incomplete: part of the program was not recorded.");
  label(quality.sampled,
        fmt::format("Allocations were sampled, one per {}: figures are estimates.", format_size(start_.sample_bytes)));
  label(quality.attached_late && quality.traces_allocations,
        "The recording attached late: calls made before it are unknown.");
  label(!has_blocks(), kUntracedLabel);
}

std::string Trace::output_folder() const {
  return location_.folder + (location_.folder.ends_with('/') ? "output" : "/output");
}

size_t Trace::pid_count() const {
  std::set<uint32_t> pids;
  for (const Process& process : processes_) pids.insert(process.pid);
  return pids.size();
}

size_t Trace::tid_count() const {
  std::set<uint32_t> tids;
  for (const ThreadInfo& thread : threads_) tids.insert(thread.tid);
  return tids.size();
}

std::optional<std::string> Trace::why_no_replay(ProcessId process) const {
  if (quality_.inspected) return has_whole_reading_[index_of(process)] ? kNoCalls : "its heap could not be read";
  if (!quality_.traces_allocations) return "allocations were not traced; record without --no-trace";
  if (quality_.sampled) return "allocations were sampled, so most blocks are unknown; record without --sample";
  if (joined_late_[index_of(process)]) {
    return "the recording attached late, so earlier blocks are unknown; launch the program under mprofiler";
  }
  if (quality_.lost_events != 0) return format_count(quality_.lost_events) + " events were lost; record again";
  return std::nullopt;
}

void Trace::require_replay(ProcessId process) const {
  if (const auto reason = why_no_replay(process)) throw Unsupported("the heap cannot be replayed: " + *reason);
}

void Trace::require_layout(ProcessId process) const {
  if (const auto reason = why_no_layout(process)) throw Unsupported("the heap's layout is unknown: " + *reason);
}

void Trace::require_allocations() const {
  if (quality_.inspected) throw Unsupported(kNoCalls);
  if (!quality_.traces_allocations) throw Unsupported("allocations were not traced; record without --no-trace");
}

double Trace::sampled_weight(uint64_t size) const {
  // The inverse of the chance that a Poisson process over bytes hits the block.
  return -1 / std::expm1(-static_cast<double>(std::max<uint64_t>(size, 1)) / static_cast<double>(start_.sample_bytes));
}

}  // namespace mprofiler::analyzer
