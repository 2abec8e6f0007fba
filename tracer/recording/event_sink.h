// Where every event goes: into the log, the totals, and with --print-log the terminal. For the session's thread.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>

#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

struct Totals {
  std::array<uint64_t, 16> calls{};  // by logformat::Call; a realloc counts once
  uint64_t allocations = 0, allocated_bytes = 0, releases = 0, break_changes = 0;
  uint64_t extra_samples = 0;
  uint64_t threads = 0;
  uint64_t shared_writes = 0;  // that the threads of a process made to order their events
  std::vector<uint32_t> pids;
};

class EventSink {
 public:
  explicit EventSink(Recording& recording);

  void add(const logformat::Event& event) {
    if (events_until_size_check_-- == 0 && !has_room_for(event)) [[unlikely]] {
      return;
    }
    count(event);
    if (prints_) [[unlikely]] {
      print(event);
    }
    log_.add_event(event);
  }

  // Whether events may bypass add(), and reach the log in runs. They must then be counted.
  bool takes_runs() const { return !prints_ && !recording_.settings().max_size; }
  void count(const logformat::Event& event) {
    if (event.kind == logformat::EventKind::allocate) {
      ++totals_.allocations;
      totals_.allocated_bytes += event.size;
      ++totals_.calls[static_cast<uint8_t>(event.call) % 16];
    } else if (event.kind == logformat::EventKind::release) {
      ++totals_.releases;
      totals_.calls[static_cast<uint8_t>(event.call) % 16] += event.call != logformat::Call::realloc ? 1 : 0;
    } else if (event.kind != logformat::EventKind::object_allocate &&
               event.kind != logformat::EventKind::object_release) {
      count_rare(event);
    }
  }

  // Whether the log has reached --max-size. From then on it takes only the ends of processes.
  bool is_full();

  // The index of a Label, or of the program's counter of that name.
  uint32_t label(const std::string& text);
  uint32_t counter_series(uint32_t pid, const std::string& name);

  Recording& recording() { return recording_; }
  Totals& totals() { return totals_; }

 private:
  bool has_room_for(const logformat::Event& event);
  void count_rare(const logformat::Event& event);
  void print(const logformat::Event& event);

  Recording& recording_;
  logformat::LogWriter& log_;
  bool prints_;
  bool is_full_ = false;
  uint32_t events_until_size_check_ = 0;
  Totals totals_;
  absl::flat_hash_map<std::string, uint32_t> labels_;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, uint32_t> counters_;
};

const char* call_name(logformat::Call call);

}  // namespace mprofiler::tracer
