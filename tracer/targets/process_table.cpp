#include "tracer/targets/process_table.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "logformat/allocators/known_allocators.h"
#include "tracer/os/clock.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

template <size_t Size>
std::string fixed_text(const char (&field)[Size]) {
  return {field, strnlen(field, Size)};
}

// The loader names a library by its link, and modules go by the name of the file.
std::string resolved_path(const std::string& path) {
  char resolved[PATH_MAX];
  return path.starts_with('/') && realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

// The processes that are being recorded need some too, for their modules and samples.
void check_for_spare_descriptors() {
  constexpr rlim_t kReserve = 32;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const Descriptor lowest_free(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!lowest_free || lowest_free.get() + kReserve > limit.rlim_cur) {
    throw Error("mprofiler is short of file descriptors; raise `ulimit -Hn`");
  }
}

}  // namespace

ProcessTable::Entry& ProcessTable::add_entry(logformat::Process record, uint64_t shim_address) {
  constexpr uint64_t kFirstSampleDelay = 10'000'000;
  const auto pid = static_cast<pid_t>(record.pid);
  // What a parent did before it started this one comes first in the log.
  if (entries_.size() <= 16) drain();
  end(pid);
  Entry& entry = entries_[pid];
  entry.image.emplace(sink_, std::move(record), shim_address);
  entry.next_sample = recording_.now() + std::min(kFirstSampleDelay, recording_.settings().interval);
  const logformat::Process& process = entry.image->record();
  heap_starts_.push_back(process.heap_start);
  MemoryGuard& guard = entry.image->memory_guard();
  if (process.origin == logformat::Process::Origin::fork) guard.join(families_[index_of(process.parent)]);
  families_.push_back(guard.family());
  entry.sampler.emplace(*entry.image, entry.rings);
  plan_readings(entry);
  return entry;
}

void ProcessTable::plan_readings(Entry& entry) {
  const Settings& settings = recording_.settings();
  if (!settings.reads_heap || !settings.traces_allocations || !settings.saves) return;
  const bool is_attach = entry.image->record().origin == logformat::Process::Origin::attach;
  if (first_pid_ == 0) first_pid_ = entry.image->pid();
  // The children of an attached process inherit blocks that no call shows.
  has_attached_ |= is_attach;
  entry.sampler->start_readings(reading_schedule_, {.is_root = is_attach || entry.image->pid() == first_pid_,
                                                    .needs_reading = has_attached_ || settings.sample_bytes != 0,
                                                    .wants_references = settings.records_references,
                                                    .is_attached = has_attached_,
                                                    .is_first_urgent = is_attach});
}

// The shim only knows which library provides malloc.
void ProcessTable::name_linked_allocator(logformat::Process& record, bool defines_malloc) {
  const std::string link = proc_path(static_cast<pid_t>(record.pid), "exe");
  Descriptor file = open_for_reading(link);
  if (!file || (record.allocator != allocators::kGlibc.name && !defines_malloc)) return;
  const ModuleFile& program = recording_.modules().add(read_link(link), std::move(file));
  const ModuleAllocator* linked = main_allocator(catalogue_.linked_into(program, defines_malloc));
  if (linked == nullptr) return;
  record.allocator = linked->name;
  record.allocator_path = program.record.path;
}

const Descriptor& ProcessTable::add_preloaded(pid_t pid, const ring::Hello& hello) {
  using Origin = logformat::Process::Origin;
  check_for_spare_descriptors();
  logformat::Process record{.pid = static_cast<uint32_t>(pid),
                            .allocator = fixed_text(hello.allocator),
                            .allocator_path = resolved_path(fixed_text(hello.path)),
                            .libc_version = fixed_text(hello.libc_version),
                            .initial_break = hello.program_break % (1ULL << 56)};
  if (hello.greeting == ring::Greeting::attach) record.origin = Origin::attach;
  if (hello.greeting == ring::Greeting::fork && hello.parent < heap_starts_.size()) {
    record.origin = Origin::fork;
    record.parent = static_cast<logformat::ProcessId>(hello.parent);
    // Sampling drops some of the events that the position counts.
    record.fork_position = recording_.settings().sample_bytes == 0 ? hello.fork_position : 0;
    record.heap_start = heap_starts_[hello.parent];
    // Replay must have reached the fork when the child starts.
    for (auto& [other, entry] : entries_) {
      if (entry.image->id() == record.parent && entry.rings) entry.rings->catch_up();
    }
  }

  // A static program has the C library in it.
  if (record.allocator_path.empty()) record.allocator_path = read_link(proc_path(pid, "exe"));
  const bool defines_malloc = hello.defines_malloc != 0;
  std::string hooked_library = record.allocator_path;
  if (record.origin != Origin::attach) name_linked_allocator(record, defines_malloc);
  Entry& entry = add_entry(std::move(record), hello.shim_address);
  try {
    entry.exit_file = open_process(pid);
    if (!entry.exit_file) throw_errno("cannot watch it with pidfd_open");
    entry.exit_watch.emplace(loop_, entry.exit_file, [this, pid] { end(pid); });
    entry.rings.emplace(*entry.image, estimates_live_bytes_);
    entry.linked_allocators.emplace(catalogue_, *entry.image, defines_malloc, std::move(hooked_library));
  } catch (const Error&) {
    end(pid);
    throw;
  }
  recorded_pids_.insert(pid);
  for (const auto& source : sources_) source->process_started(pid);
  return entry.rings->memory();
}

ProcessImage& ProcessTable::add_without_rings(logformat::Process record) {
  ProcessImage& image = *add_entry(std::move(record), 0).image;
  recorded_pids_.insert(image.pid());
  return image;
}

void ProcessTable::end(pid_t pid) {
  const auto found = entries_.find(pid);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (entry.rings) {
    entry.rings->finish();
    entry.linked_allocators->conclude();
  }
  if (const auto gap = entry.image->memory_guard().conclude()) {
    recording_.add_gap(fmt::format("{} (process {}) {}", entry.image->record().executable, pid, *gap));
  }
  entry.image->add_end();
  entries_.erase(found);
}

void ProcessTable::end_all() {
  while (!entries_.empty()) end(entries_.begin()->first);
}

uint64_t ProcessTable::drain() {
  const uint64_t before = recording_.log().event_count();
  for (auto& item : entries_) {
    Entry& entry = item.second;
    if (!entry.rings) continue;
    entry.rings->drain();
    entry.sampler->note_round();
    entry.linked_allocators->prepare_conclusion();
    entry.rings->serve_requests([&](const RingRequest& request) { serve(entry, request); });
  }
  return recording_.log().event_count() - before;
}

void ProcessTable::serve(Entry& entry, const RingRequest& request) {
  ProcessImage& image = *entry.image;
  image.modules().add_loaded(request.modules, image.record().executable);
  for (const AnnouncedModule& module : request.modules) {
    if (const auto* loaded = image.modules().find(module.inside)) entry.linked_allocators->add(*loaded);
  }
  if (request.type == ring::Type::sync) entry.linked_allocators->serve(entry.rings->detour_request());
  const pid_t waiting_thread = request.thread ? image.tid_of(*request.thread) : 0;
  if (request.type == ring::Type::mark) set_mark(image.pid(), request.text, Occasion::program_mark, waiting_thread);
  if (request.type == ring::Type::exit) sample(image.pid(), Occasion::end, waiting_thread);
}

std::vector<ServiceSampler::Member> ProcessTable::members() {
  std::vector<ServiceSampler::Member> members;
  members.reserve(entries_.size());
  for (auto& [pid, entry] : entries_) members.push_back({&*entry.image, &*entry.sampler});
  return members;
}

void ProcessTable::sample(pid_t pid, Occasion occasion, pid_t waiting_thread) {
  if (const auto found = entries_.find(pid); found != entries_.end()) {
    Entry& entry = found->second;
    service_.sample_around(*entry.image, occasion, [&] { entry.sampler->sample(occasion, waiting_thread); });
  }
  for (const auto& source : sources_) source->sample_now(pid);
}

void ProcessTable::sample_all_at_end() {
  if (entries_.empty()) return;
  Entry& eldest =
      std::ranges::min_element(entries_, {}, [](const auto& item) { return item.second.image->id(); })->second;
  service_.sample_around(*eldest.image, Occasion::outside_mark, [&] {
    for (auto& [pid, entry] : entries_) entry.sampler->sample(Occasion::end);
  });
}

void ProcessTable::set_mark(pid_t pid, const std::string& name, Occasion occasion, pid_t waiting_thread) {
  sample(pid, occasion, waiting_thread);
  entries_.at(pid).image->add_mark(name);
  // A mark should survive the death of the recorder, but many small chunks would compress badly.
  constexpr uint64_t kPauseBetweenFlushes = 100'000'000;
  if (recording_.now() < next_flush_at_mark_) return;
  next_flush_at_mark_ = recording_.now() + kPauseBetweenFlushes;
  recording_.log().flush();
}

void ProcessTable::sample_periodically() {
  const uint64_t start = recording_.now();
  if (!sampling_budget_.allows(start) || entries_.empty()) return;
  Entry& entry = std::min_element(entries_.begin(), entries_.end(), [](const auto& a, const auto& b) {
                   return a.second.next_sample < b.second.next_sample;
                 })->second;
  if (entry.next_sample > start) return;
  const uint64_t interval = recording_.settings().interval;
  entry.next_sample = (start / interval + 1) * interval;

  // Waiting for a core, or for the target's lock on its mappings, costs nothing.
  const uint64_t look_start = thread_cpu_time();
  const bool is_unchanged = entry.sampler->is_unchanged_since_sample();
  const uint64_t look_cost = thread_cpu_time() - look_start;
  if (entry.rings) entry.rings->catch_up();
  const uint64_t work_start = thread_cpu_time();
  service_.sample_around(*entry.image, Occasion::periodic, [&] {
    if (!is_unchanged) entry.sampler->sample(Occasion::periodic);
  });
  sampling_budget_.charge(start, look_cost + thread_cpu_time() - work_start);
}

void ProcessTable::read_periodically() {
  const auto due_time = [](const auto& item) { return item.second.sampler->next_reading(); };
  const auto first = std::ranges::min_element(entries_, {}, due_time);
  if (first != entries_.end() && due_time(*first) <= recording_.now()) first->second.sampler->read_periodically();
}

ProcessTable::Usage ProcessTable::usage() const {
  Usage usage;
  for (const auto& [pid, entry] : entries_) {
    usage.live_bytes += entry.rings ? entry.rings->live_bytes() : 0;
    usage.rss_anon += entry.image->rss_anon().value_or(0);
  }
  return usage;
}

}  // namespace mprofiler::tracer
