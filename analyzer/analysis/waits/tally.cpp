#include "analyzer/analysis/waits/tally.h"

namespace mprofiler::analyzer {
namespace {

class Tallier {
 public:
  Tallier(const WaitTrace& waits, const WaitScope& scope) : waits_(waits), scope_(scope) {}

  void add(const logformat::WaitInterval& interval) {
    const uint64_t length = interval.end - interval.start;
    const uint64_t overlap = minus_or_zero(std::min(interval.end, scope_.to), std::max(interval.start, scope_.from));
    share_ = length > 0 ? static_cast<double>(overlap) / static_cast<double>(length) : 0;
    recorded_from_ = std::min(recorded_from_, interval.start);
    recorded_until_ = std::max(recorded_until_, interval.end);
    for (const logformat::WatchChange& change : interval.watches) follow(change);
    for (const WaitRow& row : interval.waits) {
      if (is_in_scope(row.thread)) add_row(row, interval);
    }
    if (share_ == 0) return;
    for (const logformat::ThreadTimes& times : interval.threads) {
      if (is_in_scope(times.thread)) add_times(times);
    }
    for (const logformat::DiskTransfer& transfer : interval.transfers) {
      if (!is_in_scope(transfer.thread)) continue;
      logformat::DiskTransfer& sum = tally_.transfers[{transfer.thread, transfer.disk}];
      sum = {transfer.thread, transfer.disk, sum.read + part_of(transfer.read),
             sum.written + part_of(transfer.written)};
    }
  }

  WaitTally finish() {
    for (const auto& [thread, open] : open_) commit(open.key, open.amount);
    while (!watched_since_.empty()) {
      const auto [watcher, file] = watched_since_.begin()->first;
      follow({watcher, file, false});
    }
    tally_.to = std::min(scope_.to, recorded_until_);
    tally_.from = std::min(std::max(scope_.from, recorded_from_), tally_.to);
    return std::move(tally_);
  }

 private:
  struct OpenWait {
    WaitKey key;
    WaitAmount amount;
  };

  bool is_in_scope(WaitThreadId thread) const { return !scope_.pid || waits_.process_of(thread).pid == *scope_.pid; }
  uint64_t part_of(uint64_t amount) const {
    return share_ == 1 ? amount : to_count(static_cast<double>(amount) * share_);
  }

  void follow(const logformat::WatchChange& change) {
    const uint64_t waited = waited_on_[change.watcher];
    if (change.is_watched) {
      watched_since_.try_emplace({change.watcher, change.file}, waited);
    } else if (const auto since = watched_since_.extract({change.watcher, change.file})) {
      if (waited > since.mapped()) tally_.watched[change.watcher][change.file] += waited - since.mapped();
    }
  }

  void add_times(const logformat::ThreadTimes& times) {
    ThreadTimes& sum = tally_.threads.try_emplace(times.thread, ThreadTimes{times.thread}).first->second;
    for (const auto member : kThreadTimeMembers) sum.*member += part_of(times.*member);
  }

  void commit(const WaitKey& key, const WaitAmount& amount) {
    if (amount.time > 0 || amount.count > 0) tally_.waits[key].add(amount);
  }

  void add_row(const WaitRow& row, const logformat::WaitInterval& interval) {
    WaitKey key{row.thread, row.resource, row.ready_file, row.ending, row.waker, row.stack, row.unfinished};
    WaitAmount amount{part_of(row.time), part_of(row.count)};
    const WaitResource::Type type = waits_.resource(row.resource).type;
    if (type == WaitResource::Type::epoll || type == WaitResource::Type::poll) waited_on_[row.resource] += amount.time;
    if (type == WaitResource::Type::futex && amount.time > 0 && amount.time > tally_.futexes[row.resource].time) {
      tally_.futexes[row.resource] = {interval.start, interval.end, amount.time};
    }
    if (!row.began_earlier && !row.unfinished) return commit(key, amount);

    if (const auto earlier = open_.extract(row.thread)) {
      const OpenWait& open = earlier.mapped();
      if (row.began_earlier && open.key.resource == row.resource) {
        amount.time += open.amount.time;
        if (key.stack == StackId::none) key.stack = open.key.stack;
      } else {
        commit(open.key, open.amount);
      }
    }
    amount.count = amount.time > 0 ? 1 : 0;
    if (row.unfinished) {
      open_[row.thread] = {key, amount};
    } else {
      commit(key, amount);
    }
  }

  const WaitTrace& waits_;
  WaitScope scope_;
  WaitTally tally_;
  double share_ = 0;  // of the interval at hand that lies in the scope
  uint64_t recorded_from_ = UINT64_MAX, recorded_until_ = 0;
  absl::flat_hash_map<WaitThreadId, OpenWait> open_;
  absl::flat_hash_map<ResourceId, uint64_t> waited_on_;
  std::map<std::pair<ResourceId, ResourceId>, uint64_t> watched_since_;  // as a value of waited_on_
};

}  // namespace

std::vector<ThreadTimes> WaitTally::busiest_threads() const {
  std::vector<ThreadTimes> list;
  list.reserve(threads.size());
  for (const auto& [id, times] : threads) list.push_back(times);
  std::ranges::stable_sort(list, std::greater(),
                           [](const auto& one) { return one.running + one.runnable + one.blocked; });
  return list;
}

WaitTally tally_waits(const WaitTrace& waits, const WaitScope& scope) {
  Tallier tallier(waits, scope);
  waits.for_each_interval([&](const logformat::WaitInterval& interval) { tallier.add(interval); });
  return tallier.finish();
}

}  // namespace mprofiler::analyzer
