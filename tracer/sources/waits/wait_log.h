// Gives processes, threads and resources their ids, sums up an interval, and writes all of it to the log.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <set>

#include "logformat/log/wait_records.h"
#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

using logformat::ResourceId;
using logformat::StackId;
using logformat::WaitProcessId;
using logformat::WaitRow;
using logformat::WaitThreadId;

constexpr uint64_t kSectorBytes = 512;

class WaitLog {
 public:
  explicit WaitLog(Recording& recording) : recording_(recording) {}

  Recording& recording() { return recording_; }

  void set_method(const std::string& source, bool exact);
  // Each text counts once.
  void note_missing(const std::string& text, bool stays_exact = true);

  // These give a record without an id the next one. One that has an id replaces what was written for it.
  void write(logformat::WaitProcess& process);
  void write(logformat::WaitThread& thread);
  void write(logformat::WaitResource& resource);

  void add_peer(const logformat::WaitPeer& peer);
  bool is_peer(ResourceId resource, WaitProcessId process) const { return peers_.contains({resource, process}); }
  void set_watched(ResourceId watcher, const std::set<ResourceId>& files);

  // These add to the open interval. The reference is valid until the next call.
  logformat::ThreadTimes& times_of(WaitThreadId thread);
  void add_wait(const WaitRow& row, bool is_blocked, bool is_io);
  void add_transfer(const logformat::DiskTransfer& transfer);
  void close_interval(uint64_t end);

 private:
  using RowKey = std::tuple<WaitThreadId, ResourceId, ResourceId, WaitRow::Ending, WaitThreadId, StackId, bool, bool>;

  void add_stack_samples(const std::vector<WaitRow>& rows, uint64_t time);

  Recording& recording_;
  logformat::WaitMethod method_;
  uint32_t resource_count_ = 0;
  std::vector<uint32_t> pids_;                           // by process, from id 1
  std::vector<std::pair<uint32_t, uint32_t>> task_ids_;  // pid and tid by thread, likewise
  absl::flat_hash_set<std::pair<ResourceId, WaitProcessId>> peers_;
  absl::flat_hash_map<ResourceId, std::set<ResourceId>> watched_;

  uint64_t start_ = 0;
  absl::flat_hash_map<WaitThreadId, logformat::ThreadTimes> times_;
  absl::flat_hash_map<RowKey, WaitRow> rows_;
  absl::flat_hash_map<std::pair<WaitThreadId, ResourceId>, logformat::DiskTransfer> transfers_;
  std::vector<logformat::WatchChange> watch_changes_;
};

}  // namespace mprofiler::tracer
