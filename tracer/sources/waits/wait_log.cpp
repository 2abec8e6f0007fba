#include "tracer/sources/waits/wait_log.h"

#include <algorithm>

namespace mprofiler::tracer {
namespace {

template <class Map>
auto take_values(Map& map) {
  std::vector<typename Map::mapped_type> values;
  values.reserve(map.size());
  for (const auto& entry : map) values.push_back(entry.second);
  map.clear();
  return values;
}

// Keeps a record within the format's limit on its parts.
template <class Item>
std::vector<Item> part_of(const std::vector<Item>& items, size_t part) {
  constexpr size_t kItemsInPart = logformat::limits::kRecordItems / 8;
  return {items.begin() + std::min(items.size(), part * kItemsInPart),
          items.begin() + std::min(items.size(), (part + 1) * kItemsInPart)};
}

}  // namespace

void WaitLog::set_method(const std::string& source, bool exact) {
  method_.source = source;
  method_.exact = exact;
  recording_.log().add(method_);
}

void WaitLog::note_missing(const std::string& text, bool stays_exact) {
  if (std::ranges::find(method_.missing, text) != method_.missing.end()) return;
  method_.missing.push_back(text);
  method_.exact &= stays_exact;
  recording_.log().add(method_);
}

void WaitLog::write(logformat::WaitProcess& process) {
  if (process.id == WaitProcessId::none) {
    pids_.push_back(process.pid);
    process.id = static_cast<WaitProcessId>(pids_.size());
  }
  recording_.log().add(process);
}

void WaitLog::write(logformat::WaitThread& thread) {
  if (thread.id == WaitThreadId::none) {
    task_ids_.emplace_back(pids_[index_of(thread.process) - 1], thread.tid);
    thread.id = static_cast<WaitThreadId>(task_ids_.size());
  }
  recording_.log().add(thread);
}

void WaitLog::write(logformat::WaitResource& resource) {
  if (resource.id == ResourceId::none) resource.id = ResourceId{++resource_count_};
  recording_.log().add(resource);
}

void WaitLog::add_peer(const logformat::WaitPeer& peer) {
  if (peers_.emplace(peer.resource, peer.process).second) recording_.log().add(peer);
}

void WaitLog::set_watched(ResourceId watcher, const std::set<ResourceId>& files) {
  std::set<ResourceId>& before = watched_[watcher];
  for (const ResourceId file : before) {
    if (!files.contains(file)) watch_changes_.push_back({watcher, file, false});
  }
  for (const ResourceId file : files) {
    if (!before.contains(file)) watch_changes_.push_back({watcher, file, true});
  }
  before = files;
}

logformat::ThreadTimes& WaitLog::times_of(WaitThreadId thread) {
  return times_.try_emplace(thread, logformat::ThreadTimes{thread}).first->second;
}

void WaitLog::add_wait(const WaitRow& row, bool is_blocked, bool is_io) {
  logformat::ThreadTimes& times = times_of(row.thread);
  (is_blocked ? times.blocked : times.sleeping) += row.time;
  if (is_blocked && is_io) times.io_wait += row.time;
  const RowKey key{row.thread, row.resource, row.ready_file,    row.ending,
                   row.waker,  row.stack,    row.began_earlier, row.unfinished};
  const auto [entry, is_new] = rows_.try_emplace(key, row);
  if (is_new) return;
  entry->second.time += row.time;
  entry->second.count += row.count;
}

void WaitLog::add_transfer(const logformat::DiskTransfer& transfer) {
  const auto [entry, is_new] = transfers_.try_emplace({transfer.thread, transfer.disk}, transfer);
  if (is_new) return;
  entry->second.read += transfer.read;
  entry->second.written += transfer.written;
}

void WaitLog::add_stack_samples(const std::vector<WaitRow>& rows, uint64_t time) {
  absl::flat_hash_map<std::pair<WaitThreadId, StackId>, uint64_t> weights;
  for (const WaitRow& row : rows) weights[{row.thread, row.stack}] += row.time;
  for (const auto& [key, weight] : weights) {
    if (weight == 0) continue;
    const auto [pid, tid] = task_ids_[index_of(key.first) - 1];
    recording_.log().add(
        logformat::StackSample{logformat::StackSample::Type::off_cpu, time, pid, tid, key.second, weight});
  }
}

void WaitLog::close_interval(uint64_t end) {
  end = std::max(end, start_);
  auto threads = take_values(times_);
  auto rows = take_values(rows_);
  const auto transfers = take_values(transfers_);
  std::ranges::sort(threads, {}, &logformat::ThreadTimes::thread);
  std::ranges::sort(rows, {}, [](const WaitRow& row) {
    return std::tuple(row.thread, !row.began_earlier, row.unfinished, row.resource);
  });
  for (size_t part = 0;; ++part) {
    const logformat::WaitInterval interval{start_,
                                           end,
                                           part_of(threads, part),
                                           part_of(rows, part),
                                           part_of(transfers, part),
                                           part_of(watch_changes_, part)};
    if (interval.threads.empty() && interval.waits.empty() && interval.transfers.empty() && interval.watches.empty()) {
      break;
    }
    recording_.log().add(interval);
  }
  add_stack_samples(rows, start_ + (end - start_) / 2);
  watch_changes_.clear();
  start_ = end;
}

}  // namespace mprofiler::tracer
