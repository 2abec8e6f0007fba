#include "tracer/sources/process_image.h"

#include <algorithm>

#include "logformat/support/text.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {

std::vector<logformat::KeyValue> allocator_settings_in(const std::vector<std::string>& environment) {
  std::vector<logformat::KeyValue> settings;
  for (const std::string& entry : environment) {
    const size_t equals = entry.find('=');
    for (const char* prefix : {"GLIBC_TUNABLES=", "MALLOC_", "TCMALLOC_", "MIMALLOC_"}) {
      if (entry.starts_with(prefix) && equals != std::string::npos) {
        settings.push_back({entry.substr(0, equals), entry.substr(equals + 1)});
      }
    }
  }
  return settings;
}

void complete_from_proc(logformat::Process& record) {
  constexpr unsigned kStartBrkField = 47;
  const pid_t living = living_id_of(static_cast<pid_t>(record.pid));
  if (record.executable.empty()) record.executable = read_link(proc_path(living, "exe"));
  record.command = read_strings(living, "cmdline");
  if (record.allocator_settings.empty())
    record.allocator_settings = allocator_settings_in(read_strings(living, "environ"));
  if (record.heap_start == 0) record.heap_start = stat_field(living, kStartBrkField).value_or(0);
  if (record.heap_start == 0) record.heap_start = record.initial_break;
  if (record.initial_break == 0) record.initial_break = record.heap_start;
}

using logformat::EventKind;
using logformat::StackId;
using logformat::ThreadId;

ProcessImage::ProcessImage(EventSink& sink, logformat::Process record, uint64_t shim_address)
    : sink_(sink),
      recording_(sink.recording()),
      record_(std::move(record)),
      shim_address_(shim_address),
      modules_(pid(), recording_.modules(), recording_.stacks()),
      // Without a reading, a sampled trace has no layout to lay the pages over.
      sampler_(pid(), recording_.settings().sample_bytes == 0 ? ResidencySampler::Method::best
                                                              : ResidencySampler::Method::totals),
      memory_guard_(pid(), record_.origin == logformat::Process::Origin::attach) {
  record_.start_time = recording_.now();
  complete_from_proc(record_);
  program_break_ = record_.initial_break;

  id_ = static_cast<logformat::ProcessId>(recording_.log().add(record_));
  first_thread_ = static_cast<ThreadId>(recording_.log().add(logformat::Thread{id_, record_.pid}));
  sink_.totals().pids.push_back(record_.pid);
  add_own_event(EventKind::process_start, record_.start_time);
}

void ProcessImage::add_own_event(EventKind kind, uint64_t time, uint64_t index) {
  sink_.add({.time = time, .size = index, .thread = first_thread_, .kind = kind});
}

ThreadId ProcessImage::add_thread(uint32_t tid, uint64_t stack_address) {
  for (const auto& [thread, live] : live_threads_) {
    // A signal handler's calls come through a second ring of the same thread.
    if (live.tid == tid && live.stack_address == stack_address) return thread;
  }
  const bool is_first = tid == record_.pid && !std::exchange(has_seen_first_thread_, true);
  const auto thread =
      is_first ? first_thread_ : static_cast<ThreadId>(recording_.log().add(logformat::Thread{id_, tid}));
  live_threads_[thread] = {tid, stack_address};
  memory_guard_.note_thread_count(live_threads_.size());
  ++sink_.totals().threads;
  return thread;
}

void ProcessImage::name_thread(ThreadId thread, const std::string& name) {
  const auto live = live_threads_.find(thread);
  if (live == live_threads_.end() || name.empty() || live->second.name == name) return;
  live->second.name = name;
  recording_.log().add(logformat::ThreadName{thread, name});
}

pid_t ProcessImage::tid_of(ThreadId thread) const {
  const auto live = live_threads_.find(thread);
  return live != live_threads_.end() ? static_cast<pid_t>(live->second.tid) : 0;
}

logformat::FrameId ProcessImage::find_frame(uint64_t return_address, RecentFrame& recent) {
  if (return_address == ring::kCutFrame) return recording_.stacks().other_frame(logformat::Frame::Type::cut, 0);
  // The address is the shim's first byte, and the shim is far smaller than this.
  constexpr uint64_t kShimReach = 1 << 20;
  if (shim_address_ != 0 && return_address - shim_address_ < kShimReach) {
    const AddressSpace::LoadedFile* loaded = modules_.find(return_address);
    if (loaded != nullptr && loaded->start == shim_address_) return StackPath::kLeftOut;
  }
  const uint64_t address = return_address - 1;
  const auto frame = modules_.frame_at(address);
  if (!frame) return recording_.generated_code().frame_at(pid(), address);
  recent = {.return_address = return_address, .generation = modules_.generation(), .frame = *frame};
  return *frame;
}

StackId ProcessImage::push_frame(StackId caller, uint64_t return_address) {
  const auto frame = frame_of(return_address);
  return frame != StackPath::kLeftOut ? recording_.stacks().push(caller, frame) : caller;
}

logformat::Event ProcessImage::complete_break(logformat::Event event) {
  event.size = std::exchange(program_break_, event.address);
  return event;
}

std::optional<logformat::Residency> ProcessImage::take_sample(logformat::Residency::Reason reason) {
  return take_sample(sampler_, reason, reason != logformat::Residency::Reason::periodic, {});
}

std::optional<logformat::Residency> ProcessImage::take_sample_for_reading(logformat::Residency::Reason reason,
                                                                          std::vector<uint64_t> stack_addresses) {
  std::optional<ResidencySampler> with_mappings;
  if (recording_.settings().sample_bytes != 0) with_mappings.emplace(pid());
  return take_sample(with_mappings ? *with_mappings : sampler_, reason, true, std::move(stack_addresses));
}

std::optional<logformat::Residency> ProcessImage::take_sample(ResidencySampler& sampler,
                                                              logformat::Residency::Reason reason, bool is_thorough,
                                                              std::vector<uint64_t> stack_addresses) {
  if (!sampler.is_permitted()) {
    recording_.add_notice({"mprofiler may not read the page tables of some processes, so their RSS is not measured"});
  }
  for (const auto& [thread, live] : live_threads_) {
    stack_addresses.push_back(live.stack_address);
    const auto state = is_thorough ? read_thread_state(pid(), static_cast<pid_t>(live.tid)) : std::nullopt;
    if (state) name_thread(thread, state->name);
  }
  std::ranges::copy(found_stacks_, std::back_inserter(stack_addresses));
  std::ranges::sort(stack_addresses);
  const AddressSpace::LoadedFile* shim = modules_.find(shim_address_);
  const uint64_t time = recording_.now();
  auto sample = sampler.sample({stack_addresses, shim_address_, shim != nullptr ? shim->end : 0}, is_thorough);
  if (sample) {
    sample->process = id_;
    sample->time = time;
    sample->reason = reason;
  }
  return sample;
}

void ProcessImage::add_sample(const logformat::Residency& sample, const std::function<void(uint32_t)>& add_records) {
  if (sink_.is_full()) return;
  const uint32_t index = recording_.log().add(sample);
  last_sample_ = index;
  if (add_records) add_records(index);
  add_own_event(EventKind::residency, sample.time, index);
}

void ProcessImage::add_mark(const std::string& name) {
  if (sink_.is_full()) return;
  logformat::LogWriter& log = recording_.log();
  const logformat::Mark mark{name, id_, std::max(recording_.now(), log.last_event_time()), log.event_count()};
  add_own_event(EventKind::mark, mark.time, log.add(mark));
}

void ProcessImage::add_end() { add_own_event(EventKind::process_end, recording_.now()); }

}  // namespace mprofiler::tracer
