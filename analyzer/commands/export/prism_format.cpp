// Waits in the files of the Prism tool. docs/waits.md lists them.
#include <fmt/core.h>

#include <fcntl.h>
#include <map>
#include <string>
#include "analyzer/analysis/waits/tally.h"
#include "analyzer/commands/export/format.h"
#include "analyzer/render/sink.h"
#include "logformat/support/error.h"

namespace mprofiler::analyzer {
namespace {

// A folder of many CSV files that grow by turns, with few of them in memory and none held open.
class CsvTree {
 public:
  explicit CsvTree(std::string root) : root_(std::move(root)) {}

  // `path` is below the root. The first row replaces an older file, and puts `heading` first. Throws Error.
  void add_row(const std::string& path, std::string_view heading, std::string_view row);
  // Must be called at the end. Throws Error.
  void flush();

  size_t file_count() const { return files_.size(); }

 private:
  struct File {
    std::string unwritten;
    bool exists = false;
  };

  std::string root_;
  std::map<std::string, File> files_;
  size_t unwritten_bytes_ = 0;
};

void CsvTree::add_row(const std::string& path, std::string_view heading, std::string_view row) {
  constexpr size_t kMostUnwritten = 32 << 20;
  const auto [entry, is_new] = files_.try_emplace(path);
  if (is_new) entry->second.unwritten.append(heading).push_back('\n');
  entry->second.unwritten.append(row).push_back('\n');
  unwritten_bytes_ += row.size();
  if (unwritten_bytes_ > kMostUnwritten) flush();
}

void CsvTree::flush() {
  for (auto& [name, file] : files_) {
    if (file.unwritten.empty()) continue;
    const std::string path = root_ + '/' + name;
    if (!file.exists) make_folder(path.substr(0, path.rfind('/')));
    const Descriptor out(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (file.exists ? O_APPEND : O_TRUNC), 0666));
    if (!out || !write_all(out.get(), std::exchange(file.unwritten, {}))) throw_errno("cannot write " + path);
    file.exists = true;
  }
  unwritten_bytes_ = 0;
}

class PrismWriter {
 public:
  PrismWriter(const WaitTrace& waits, const std::string& root) : waits_(waits), tree_(root) {}

  void add(const logformat::WaitInterval& interval, const Scope& scope) {
    constexpr size_t kMostWatched = 1024;
    for (const logformat::WatchChange& change : interval.watches) {
      std::set<ResourceId>& files = watched_[change.watcher];
      if (!change.is_watched) files.erase(change.file);
      if (change.is_watched && files.size() < kMostWatched) files.insert(change.file);
    }
    if (interval.end <= scope.from.time || interval.start >= scope.to.time) return;
    const uint64_t milliseconds = (waits_.trace().start().unix_time + interval.end) / 1'000'000;
    if (milliseconds != milliseconds_) write_rows();
    if (milliseconds / 1000 != milliseconds_ / 1000) write_sectors();
    milliseconds_ = milliseconds;

    const auto is_wanted = [&](WaitThreadId id) { return !scope.pid || waits_.process_of(id).pid == *scope.pid; };
    for (const logformat::ThreadTimes& times : interval.threads) {
      if (is_wanted(times.thread)) add_times(times);
    }
    for (const WaitRow& row : interval.waits) {
      if (is_wanted(row.thread)) add_wait(row);
    }
    add_watched_files();
    for (const logformat::DiskTransfer& transfer : interval.transfers) {
      if (!is_wanted(transfer.thread)) continue;
      sectors_[{ids_of(transfer.thread), waits_.resource(transfer.disk).device}] += transfer.read + transfer.written;
    }
  }

  size_t finish() {
    write_rows();
    write_sectors();
    tree_.flush();
    return tree_.file_count();
  }

 private:
  struct Series {
    std::string folder, name;
    std::string_view heading;
    auto operator<=>(const Series&) const = default;
  };

  static constexpr std::string_view kWakeHeading = "epoch_ms,futex_count";

  std::string ids_of(WaitThreadId id) const {
    return fmt::format("{}/{}", waits_.process_of(id).pid, waits_.thread(id).tid);
  }

  std::string file_name_of(const WaitResource& resource) const {
    using Type = WaitResource::Type;
    const uint32_t pid = waits_.process(resource.process).pid;
    if (resource.type == Type::futex) return fmt::format("{}-{:#x}", pid, resource.address);
    if (resource.type == Type::pipe) return fmt::format("{}_{}", resource.device, resource.inode);
    if (resource.type != Type::socket) {
      const char* kind = resource.type == Type::epoll ? "epoll" : resource.type == Type::poll ? "poll" : "file";
      return fmt::format("{}_{}-{}", kind, pid, resource.number);
    }
    if (resource.name == "unix") return fmt::format("unix_{}_{}", resource.inode, resource.number);
    if (resource.local.empty()) return fmt::format("socket_{}", resource.inode);
    const bool is_ipv6 = resource.local.starts_with('[');
    std::string name = fmt::format("{}_{:.60}_{:.60}", is_ipv6 ? "ipv6" : "ipv4", resource.local,
                                   !resource.remote.empty() ? resource.remote
                                   : is_ipv6                ? "[::]:0"
                                                            : "0.0.0.0:0");
    std::ranges::replace(name, '/', '_');
    return name;
  }

  void add_amount(Series series, const WaitAmount& amount) {
    auto& entry = *totals_.try_emplace(std::move(series)).first;
    entry.second.add(amount);
    changed_.insert(&entry);
  }

  void add_channel(const std::string& folder, ResourceId id, const WaitAmount& amount) {
    const bool is_socket = waits_.resource(id).type == WaitResource::Type::socket;
    add_amount({folder + (is_socket ? "/sockets" : "/streams"), file_name_of(waits_.resource(id)),
                is_socket ? "epoch_ms,socket_wait,count" : "epoch_ms,stream_wait,count"},
               amount);
  }

  void add_wait(const WaitRow& row) {
    using Type = WaitResource::Type;
    const WaitResource& resource = waits_.resource(row.resource);
    const std::string folder = "thread/" + ids_of(row.thread);
    if (resource.type == Type::futex) {
      const std::string name = file_name_of(resource);
      add_amount({folder + "/futex/wait", name, "epoch_ms,futex_wait_ns,futex_count"}, {row.time, row.count});
      if (row.ending == WaitRow::Ending::thread) {
        add_amount({"thread/" + ids_of(row.waker) + "/futex/wake", name, kWakeHeading}, {0, endings_in(row)});
      }
    } else if (resource.type == Type::pipe || resource.type == Type::socket || resource.type == Type::epoll ||
               resource.type == Type::poll || resource.type == Type::file) {
      add_channel(folder + "/ipc", row.resource, {row.time, row.count});
    }
    if (resource.type != Type::epoll) return;
    EpollActivity& activity = epolls_[row.resource];
    activity.time += row.time;
    if (row.ready_file != ResourceId::none) activity.endings[row.ready_file] += endings_in(row);
  }

  static uint64_t endings_in(const WaitRow& row) { return row.began_earlier ? 1 : row.count; }

  void add_times(const logformat::ThreadTimes& times) {
    auto& entry = *times_.try_emplace(ids_of(times.thread)).first;
    for (const auto member : kThreadTimeMembers) entry.second.*member += times.*member;
    changed_threads_.insert(&entry);
  }

  // As in Prism, each watched file is given the whole wait of its instance.
  void add_watched_files() {
    for (auto& [epoll, activity] : std::exchange(epolls_, {})) {
      const std::string folder = "global/epoll/" + file_name_of(waits_.resource(epoll)).substr(sizeof "epoll");
      for (const ResourceId file : watched_[epoll]) activity.endings.try_emplace(file);
      for (const auto& [file, count] : activity.endings) add_channel(folder, file, {activity.time, count});
    }
  }

  void write_rows() {
    const uint64_t minute = milliseconds_ / 60'000 * 60, day = milliseconds_ / 86'400'000 * 86'400;
    for (const auto* entry : std::exchange(changed_, {})) {
      const auto& [series, total] = *entry;
      tree_.add_row(fmt::format("{}/{}/{}.csv", series.folder, minute, series.name), series.heading,
                    series.heading == kWakeHeading ? fmt::format("{},{}", milliseconds_, total.count)
                                                   : fmt::format("{},{},{}", milliseconds_, total.time, total.count));
    }
    const auto ms = [](uint64_t time) { return fmt::format("{}.{:06}", time / 1'000'000, time % 1'000'000); };
    for (const auto* entry : std::exchange(changed_threads_, {})) {
      const auto& [ids, sum] = *entry;
      tree_.add_row(fmt::format("thread/{}/sched/{}.csv", ids, day),
                    "epoch_ms,runtime,rq_time,sleep_time,block_time,iowait_time",
                    fmt::format("{},{},{},{},{},{}", milliseconds_, ms(sum.running), ms(sum.runnable), ms(sum.sleeping),
                                ms(sum.blocked), ms(sum.io_wait)));
      tree_.add_row(fmt::format("thread/{}/schedstat/{}.csv", ids, day), "epoch_ms,runtime,rq_time,run_periods",
                    fmt::format("{},{},{},{}", milliseconds_, sum.running, sum.runnable, sum.run_periods));
    }
  }

  void write_sectors() {
    const uint64_t second = milliseconds_ / 1000;
    for (const auto& [key, sectors] : std::exchange(sectors_, {})) {
      tree_.add_row(fmt::format("global/iowait/{}/{}/{}.csv", key.first, second / 60 * 60, key.second),
                    "epoch_s,sector_cnt", fmt::format("{},{}", second, sectors));
    }
  }

  struct EpollActivity {
    uint64_t time = 0;
    std::map<ResourceId, uint64_t> endings;
  };

  const WaitTrace& waits_;
  CsvTree tree_;
  uint64_t milliseconds_ = 0;  // of the rows that are yet to be written
  std::map<Series, WaitAmount> totals_;
  std::map<std::string, logformat::ThreadTimes> times_;
  std::set<const decltype(totals_)::value_type*> changed_;
  std::set<const decltype(times_)::value_type*> changed_threads_;
  std::map<ResourceId, std::set<ResourceId>> watched_;
  std::map<ResourceId, EpollActivity> epolls_;
  std::map<std::pair<std::string, uint32_t>, uint64_t> sectors_;  // of the second at hand, by thread and device
};

}  // namespace

void export_prism(const Export& job) {
  const WaitTrace waits(job.analysis.trace());
  const std::string folder = job.arguments.text("output").value_or(waits.trace().output_folder());
  if (folder == "-") throw Error("the format prism is a folder of files; name one with -o");
  const std::string root = folder + "/system-metrics";
  PrismWriter writer(waits, root);
  waits.for_each_interval([&](const logformat::WaitInterval& interval) { writer.add(interval, job.request.scope); });
  warn(fmt::format("wrote {} files to {}", writer.finish(), root));
}

}  // namespace mprofiler::analyzer
