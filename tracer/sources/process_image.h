// One program image in the trace, however its events are caught. For the session's thread.
#pragma once

#include "tracer/recording/event_sink.h"
#include "tracer/sources/memory_guard.h"
#include "tracer/sources/residency/residency_sampler.h"
#include "tracer/symbols/address_space.h"

namespace mprofiler::tracer {

// Those of a process's variables that configure an allocator.
std::vector<logformat::KeyValue> allocator_settings_in(const std::vector<std::string>& environment);
// Fills in what /proc says of the process record.pid.
void complete_from_proc(logformat::Process& record);

class ProcessImage {
 public:
  // Completes `record` from /proc, and adds it with the start event. The shim's frames are left out of stacks.
  ProcessImage(EventSink& sink, logformat::Process record, uint64_t shim_address = 0);

  logformat::ProcessId id() const { return id_; }
  pid_t pid() const { return static_cast<pid_t>(record_.pid); }
  const logformat::Process& record() const { return record_; }
  AddressSpace& modules() { return modules_; }
  MemoryGuard& memory_guard() { return memory_guard_; }
  EventSink& sink() { return sink_; }

  // A thread that has just been seen. The first with the process's own id is the one that the start event names.
  logformat::ThreadId add_thread(uint32_t tid, uint64_t stack_address);
  void name_thread(logformat::ThreadId thread, const std::string& name);
  void forget_thread(logformat::ThreadId thread) { live_threads_.erase(thread); }
  // As the thread itself knows it; 0 if it has ended.
  pid_t tid_of(logformat::ThreadId thread) const;

  // The frame of a return address, or of ring::kCutFrame. StackPath::kLeftOut for the shim's own.
  logformat::FrameId frame_of(uint64_t return_address) {
    RecentFrame& recent = recent_frames_[return_address / 2 % recent_frames_.size()];
    const bool is_known = recent.return_address == return_address && recent.generation == modules_.generation();
    return is_known ? recent.frame : find_frame(return_address, recent);
  }
  // `caller` with that frame.
  logformat::StackId push_frame(logformat::StackId caller, uint64_t return_address);

  // Fills in a brk event's old break.
  logformat::Event complete_break(logformat::Event event);
  void add_break(const logformat::Event& event) { sink_.add(complete_break(event)); }

  // Empty if the kernel will not say. The caller sets `still`, and then adds it.
  std::optional<logformat::Residency> take_sample(logformat::Residency::Reason reason);
  // The same, but always with the mappings. A reading knows of more threads' stacks than the calls do.
  std::optional<logformat::Residency> take_sample_for_reading(logformat::Residency::Reason reason,
                                                              std::vector<uint64_t> stack_addresses);
  // `add_records` is given the sample's index, and may add records that refer to it.
  void add_sample(const logformat::Residency& sample, const std::function<void(uint32_t)>& add_records = {});
  // The index of the latest one.
  std::optional<uint32_t> last_sample() const { return last_sample_; }
  // Of threads that make no calls too. They replace those that were set before.
  void set_found_stacks(std::vector<uint64_t> addresses) { found_stacks_ = std::move(addresses); }
  std::optional<uint64_t> rss_anon() const { return sampler_.rss_anon(); }

  void add_mark(const std::string& name);
  void add_end();

 private:
  struct RecentFrame {
    uint64_t return_address = 0;
    uint32_t generation = UINT32_MAX;
    logformat::FrameId frame{};
  };

  logformat::FrameId find_frame(uint64_t return_address, RecentFrame& recent);

  struct LiveThread {
    uint32_t tid = 0;
    uint64_t stack_address = 0;
    std::string name;
  };

  void add_own_event(logformat::EventKind kind, uint64_t time, uint64_t index = 0);
  std::optional<logformat::Residency> take_sample(ResidencySampler& sampler, logformat::Residency::Reason reason,
                                                  bool is_thorough, std::vector<uint64_t> stack_addresses);

  EventSink& sink_;
  Recording& recording_;
  logformat::Process record_;
  logformat::ProcessId id_{};
  logformat::ThreadId first_thread_{};
  bool has_seen_first_thread_ = false;
  std::map<logformat::ThreadId, LiveThread> live_threads_;
  std::vector<uint64_t> found_stacks_;
  std::optional<uint32_t> last_sample_;
  uint64_t shim_address_;
  uint64_t program_break_ = 0;
  AddressSpace modules_;
  ResidencySampler sampler_;
  MemoryGuard memory_guard_;
  std::array<RecentFrame, 1024> recent_frames_;
};

}  // namespace mprofiler::tracer
