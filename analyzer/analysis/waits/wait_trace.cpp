#include "analyzer/analysis/waits/wait_trace.h"

#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

void require_wait_record(bool holds, const char* problem) {
  if (!holds) throw logformat::FormatError(std::string("a record of waits ") + problem);
}

template <class Id, class Table>
void require_id(Id id, const Table& table) {
  require_wait_record(index_of(id) < table.size(), "names an unknown process, thread or resource");
}

template <class Record>
std::vector<Record> load_by_id(const logformat::LogReader& log) {
  std::vector<Record> table(1);
  for (Record& record : log.load<Record>()) {
    const uint32_t id = index_of(record.id);
    require_wait_record(id > 0 && id <= table.size(), "has an id out of sequence");
    if (id == table.size()) table.emplace_back();
    record.name = printable(record.name);
    table[id] = std::move(record);
  }
  return table;
}

}  // namespace

bool has_waits(const Trace& trace) { return trace.log().count(logformat::WaitMethod::kKind) > 0; }

WaitTrace::WaitTrace(const Trace& trace)
    : trace_(&trace),
      processes_(load_by_id<logformat::WaitProcess>(trace.log())),
      threads_(load_by_id<logformat::WaitThread>(trace.log())),
      resources_(load_by_id<WaitResource>(trace.log())) {
  if (!has_waits(trace)) throw Unsupported("the trace has no waits; record with --waits");
  trace.log().for_each<logformat::WaitMethod>([&](logformat::WaitMethod method) { method_ = std::move(method); });
  method_.source = printable(method_.source);
  for (std::string& text : method_.missing) text = printable(text);
  for (logformat::WaitProcess& process : processes_) {
    for (std::string& word : process.command) word = printable(word);
  }
  for (const logformat::WaitThread& thread : threads_) require_id(thread.process, processes_);
  for (WaitResource& resource : resources_) {
    require_id(resource.process, processes_);
    resource.local = printable(resource.local);
    resource.remote = printable(resource.remote);
    if (resource.type > WaitResource::Type::lock) resource.type = WaitResource::Type::other;
  }
  for (const logformat::WaitPeer& peer : trace.log().load<logformat::WaitPeer>()) {
    require_id(peer.resource, resources_);
    require_id(peer.process, processes_);
    peers_[peer.resource].insert(peer.process);
    if (peer.discovered) discoveries_[peer.process] = peer.resource;
  }
}

std::set<WaitProcessId> WaitTrace::peers_of(ResourceId resource, WaitProcessId own) const {
  const auto found = peers_.find(resource);
  std::set<WaitProcessId> peers = found != peers_.end() ? found->second : std::set<WaitProcessId>();
  peers.erase(own);
  return peers;
}

ResourceId WaitTrace::discovered_through(WaitProcessId process) const {
  const auto found = discoveries_.find(process);
  return found != discoveries_.end() ? found->second : ResourceId::none;
}

void WaitTrace::check(const logformat::WaitInterval& interval) const {
  for (const logformat::ThreadTimes& times : interval.threads) require_id(times.thread, threads_);
  for (const WaitRow& row : interval.waits) {
    require_id(std::max(row.thread, row.waker), threads_);
    require_id(std::max(row.resource, row.ready_file), resources_);
    require_wait_record(trace_->stacks().contains(row.stack), "names an unknown stack");
  }
  for (const logformat::DiskTransfer& transfer : interval.transfers) {
    require_id(transfer.thread, threads_);
    require_id(transfer.disk, resources_);
  }
  for (const logformat::WatchChange& change : interval.watches) {
    require_id(std::max(change.watcher, change.file), resources_);
  }
}

void WaitTrace::for_each_interval(FunctionRef<void(const logformat::WaitInterval&)> visit) const {
  uint64_t start = 0;
  trace_->log().for_each<logformat::WaitInterval>([&](const logformat::WaitInterval& interval) {
    require_wait_record(interval.start >= start && interval.end >= interval.start, "goes back in time");
    start = interval.start;
    check(interval);
    visit(interval);
  });
}

}  // namespace mprofiler::analyzer
