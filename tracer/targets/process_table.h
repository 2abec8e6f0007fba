// The program images that are being recorded now. For the session's thread.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "tracer/os/event_loop.h"
#include "tracer/sources/source.h"
#include "tracer/targets/image_sampler.h"
#include "tracer/targets/linked_allocators.h"
#include "tracer/targets/sampling_budget.h"
#include "tracer/targets/service_sampler.h"

namespace mprofiler::tracer {

class ProcessTable {
 public:
  ProcessTable(EventSink& sink, EventLoop& loop, const std::vector<std::unique_ptr<Source>>& sources)
      : sink_(sink),
        recording_(sink.recording()),
        loop_(loop),
        sources_(sources),
        reading_schedule_(recording_.settings()),
        service_(sink, [this] { return members(); }) {}

  // An image whose shim has greeted; returns the memory to send it. It ends any earlier image of that pid, and ends
  // by itself when the process does. Throws Error.
  const Descriptor& add_preloaded(pid_t pid, const ring::Hello& hello);
  // An image whose events the caller adds, and which the caller ends. Throws Error.
  ProcessImage& add_without_rings(logformat::Process record);
  void end(pid_t pid);
  void end_all();

  bool has(pid_t pid) const { return entries_.contains(pid); }
  bool has_recorded(pid_t pid) const { return recorded_pids_.contains(pid); }
  size_t size() const { return entries_.size(); }

  // One round over all rings. Returns how many events it took in.
  uint64_t drain();

  // Takes the periodic samples that are due, within 5% of a core.
  void sample_periodically();
  // Reads one heap, if any is due.
  void read_periodically();
  // These take a sample, with a reading if the schedule allows one.
  void sample_at_exit(pid_t pid) { sample(pid, Occasion::end, 0); }
  void sample_all_at_end();
  void set_mark(pid_t pid, const std::string& name, Occasion occasion = Occasion::program_mark,
                pid_t waiting_thread = 0);

  struct Usage {
    uint64_t live_bytes = 0, rss_anon = 0;
  };
  // Live bytes are estimated, and only after estimate_live_bytes().
  Usage usage() const;
  void estimate_live_bytes() { estimates_live_bytes_ = true; }

 private:
  struct Entry {
    std::optional<ProcessImage> image;
    std::optional<RingCollector> rings;
    std::optional<LinkedAllocators> linked_allocators;  // with rings
    std::optional<ImageSampler> sampler;
    Descriptor exit_file;
    std::optional<EventLoop::Watch> exit_watch;
    uint64_t next_sample = 0;
  };

  Entry& add_entry(logformat::Process record, uint64_t shim_address);
  void name_linked_allocator(logformat::Process& record, bool defines_malloc);
  void serve(Entry& entry, const RingRequest& request);
  std::vector<ServiceSampler::Member> members();
  void plan_readings(Entry& entry);
  void sample(pid_t pid, Occasion occasion, pid_t waiting_thread);

  EventSink& sink_;
  Recording& recording_;
  EventLoop& loop_;
  const std::vector<std::unique_ptr<Source>>& sources_;
  ReadingSchedule reading_schedule_;
  ServiceSampler service_;
  pid_t first_pid_ = 0;
  bool has_attached_ = false;
  std::map<pid_t, Entry> entries_;
  std::set<pid_t> recorded_pids_;
  std::vector<uint64_t> heap_starts_;                           // by ProcessId, for children that may not be asked
  std::vector<std::shared_ptr<MemoryGuard::Family>> families_;  // likewise, for forked children
  AllocatorCatalogue catalogue_;
  SamplingBudget sampling_budget_;
  uint64_t next_flush_at_mark_ = 0;
  bool estimates_live_bytes_ = false;
};

}  // namespace mprofiler::tracer
