#include "analyzer/render/json.h"
#include "analyzer/render/waits/wait_output.h"

namespace mprofiler::analyzer {
namespace {

// All waits of one thread on one resource.
struct ThreadWait {
  WaitThreadId thread{};
  ResourceId resource{};  // none for the run queue
  WaitAmount amount;
  bool unfinished = false;
  std::map<std::pair<WaitRow::Ending, WaitThreadId>, WaitAmount> endings;
  std::map<ResourceId, WaitAmount> ready_files;
  std::map<StackId, uint64_t> stacks;
};

std::vector<ThreadWait> thread_waits_of(const WaitTally& tally) {
  std::vector<ThreadWait> list;
  for (const auto& [key, amount] : tally.waits) {
    if (list.empty() || list.back().thread != key.thread || list.back().resource != key.resource) {
      list.push_back({key.thread, key.resource});
    }
    ThreadWait& wait = list.back();
    wait.amount.add(amount);
    wait.unfinished |= key.unfinished;
    if (key.ending != WaitRow::Ending::unknown) wait.endings[{key.ending, key.waker}].add(amount);
    if (key.ready_file != ResourceId::none) wait.ready_files[key.ready_file].add(amount);
    if (key.stack != StackId::none) wait.stacks[key.stack] += amount.time;
  }
  for (const auto& [thread, times] : tally.threads) {
    if (times.runnable > 0) list.push_back({thread, ResourceId::none, {times.runnable, times.run_periods}});
  }
  std::ranges::stable_sort(list, std::greater(), [](const ThreadWait& wait) { return wait.amount.time; });
  return list;
}

void add_thread_members(Json& json, WaitThreadId id, const WaitTrace& waits) {
  json["thread"] = waits.thread(id).name;
  json["tid"] = waits.thread(id).tid;
  json["pid"] = waits.process_of(id).pid;
  json["process"] = waits.process_of(id).name;
}

void add_amount_members(Json& json, const WaitAmount& amount) {
  json["wait_ns"] = amount.time;
  json["count"] = amount.count;
}

void add_resource_members(Json& json, ResourceId id, const WaitNames& names) {
  const WaitResource& resource = names.waits().resource(id);
  json["kind"] = id == ResourceId::none ? "cpu" : kind_of(resource);
  json["resource"] = id == ResourceId::none ? "the run queue" : names.exact(id);
  if (resource.type == WaitResource::Type::futex) {
    json["address"] = resource.address;
    json["arena_lock"] = is_arena_lock(resource);
  }
  if (const LockSite* block = names.lock_site(id)) {
    json["allocated_by"] = json_of(names.analysis().sites().location(block->site));
    json["offset"] = block->offset;
  }
  if (resource.type == WaitResource::Type::socket) {
    json["protocol"] = resource.name;
    json["local"] = resource.local;
    json["remote"] = resource.remote;
  }
  if (resource.type == WaitResource::Type::disk) {
    json["device"] = std::to_string(resource.device >> 20) + ':' + std::to_string(resource.device & 0xfffff);
  }
}

Json peers_json(const std::set<WaitProcessId>& peers, const WaitTrace& waits) {
  Json list = Json::array();
  for (const WaitProcessId id : peers)
    list.push_back({{"pid", waits.process(id).pid}, {"name", waits.process(id).name}});
  return list;
}

void add_waker_members(Json& json, const ThreadWait& wait, const WaitTrace& waits) {
  std::map<std::string, uint64_t> names;
  Json endings = Json::array();
  for (const auto& [how, amount] : wait.endings) {
    Json& entry = endings.emplace_back();
    entry["by"] = name_of(how.first);
    add_amount_members(entry, amount);
    if (how.first != WaitRow::Ending::thread) continue;
    add_thread_members(entry, how.second, waits);
    names[waits.thread(how.second).name] += amount.time;
  }
  json["woken_by"] = Json::array();
  for (const auto& [name, time] : ranked(names)) json["woken_by"].push_back(name);
  json["endings"] = std::move(endings);
}

// Adds the peers of the files to `peers`.
Json watched_files_json(const ThreadWait& wait, const WaitNames& names, std::set<WaitProcessId>& peers) {
  const auto found = names.tally().watched.find(wait.resource);
  auto watched = found != names.tally().watched.end() ? found->second : std::map<ResourceId, uint64_t>();
  for (const auto& [file, amount] : wait.ready_files) watched[file] = std::max(watched[file], amount.time);
  Json list = Json::array();
  for (const auto& [file, time] : watched) {
    Json& entry = list.emplace_back();
    add_resource_members(entry, file, names);
    const auto ready = wait.ready_files.find(file);
    add_amount_members(entry, ready != wait.ready_files.end() ? ready->second : WaitAmount());
    entry["watched_ns"] = time;
    auto own_peers = names.waits().peers_of(file, names.waits().thread(wait.thread).process);
    entry["peers"] = peers_json(own_peers, names.waits());
    peers.merge(own_peers);
  }
  return list;
}

Json thread_wait_json(const ThreadWait& wait, const WaitNames& names) {
  const WaitTrace& waits = names.waits();
  Json json;
  add_thread_members(json, wait.thread, waits);
  add_resource_members(json, wait.resource, names);
  add_amount_members(json, wait.amount);
  json["unfinished"] = wait.unfinished;
  add_waker_members(json, wait, waits);
  std::set<WaitProcessId> peers = waits.peers_of(wait.resource, waits.thread(wait.thread).process);
  const WaitResource::Type type = waits.resource(wait.resource).type;
  if (type == WaitResource::Type::epoll || type == WaitResource::Type::poll) {
    json["files"] = watched_files_json(wait, names, peers);
  }
  json["peers"] = peers_json(peers, waits);
  const auto heaviest = std::ranges::max_element(wait.stacks, {}, [](const auto& entry) { return entry.second; });
  json["stack"] = wait.stacks.empty() ? Json::array()
                                      : json_of(heaviest->first, names.analysis().stacks(), Stacks::Leaf::as_recorded);
  return json;
}

Json thread_times_json(const WaitNames& names) {
  Json list = Json::array();
  for (const auto& [id, times] : names.tally().threads) {
    Json& entry = list.emplace_back();
    add_thread_members(entry, id, names.waits());
    entry["running_ns"] = times.running;
    entry["runnable_ns"] = times.runnable;
    entry["sleeping_ns"] = times.sleeping;
    entry["blocked_ns"] = times.blocked;
    entry["io_wait_ns"] = times.io_wait;
    entry["run_periods"] = times.run_periods;
  }
  return list;
}

Json wait_processes_json(const WaitNames& names) {
  Json list = Json::array();
  for (const logformat::WaitProcess& process : names.waits().processes()) {
    list.push_back(
        {{"pid", process.pid}, {"name", process.name}, {"command", process.command}, {"role", name_of(process.role)}});
    const ResourceId through = names.waits().discovered_through(process.id);
    if (through != ResourceId::none) list.back()["through"] = names.exact(through);
  }
  return list;
}

Json block_io_json(const WaitNames& names) {
  constexpr uint64_t kSectorBytes = 512;
  Json list = Json::array();
  for (const auto& [key, transfer] : names.tally().transfers) {
    Json& entry = list.emplace_back();
    add_thread_members(entry, transfer.thread, names.waits());
    add_resource_members(entry, transfer.disk, names);
    entry["read_bytes"] = transfer.read * kSectorBytes;
    entry["written_bytes"] = transfer.written * kSectorBytes;
  }
  return list;
}

Json all_waits_json(const WaitNames& names, size_t top) {
  const logformat::WaitMethod& method = names.waits().method();
  Json json = json_of(names.waits().trace().quality());
  json["exact"] = method.exact;
  json["source"] = method.source;
  json["missing"] = method.missing;
  json["from_ns"] = names.tally().from;
  json["to_ns"] = names.tally().to;
  Json& list = json["waits"] = Json::array();
  for (const ThreadWait& wait : thread_waits_of(names.tally())) {
    if (list.size() < top) list.push_back(thread_wait_json(wait, names));
  }
  json["threads"] = thread_times_json(names);
  json["processes"] = wait_processes_json(names);
  json["block_io"] = block_io_json(names);
  return json;
}

}  // namespace

std::string waits_json(const WaitNames& names, size_t top) { return json_text(all_waits_json(names, top)); }

std::string wait_changes_json(const ComparedWaits& compared, size_t top) {
  Json changes = Json::array();
  for (const WaitChange& change : compared.comparison.changes) {
    if (changes.size() == top) break;
    const WaitGroup& group = change.group();
    Json& entry = changes.emplace_back();
    entry["thread"] = group.key.threads;
    entry["kind"] = group.key.kind;
    entry["resource"] = group.key.resource;
    std::erase(entry["resource"].get_ref<std::string&>(), '`');
    entry["before_ns"] = to_count(change.before_value);
    entry["after_ns"] = to_count(change.after_value);
    entry["change_ns"] = std::llround(change.growth());
    entry["call_path"] = group.call_paths.empty() ? "" : group.call_paths.front().first;
  }
  Json json = all_waits_json(compared.after, top);
  json["exact"] = compared.before.waits().method().exact && compared.after.waits().method().exact;
  json["per_second"] = compared.comparison.is_per_second;
  json["changes"] = std::move(changes);
  json["before"] = all_waits_json(compared.before, top);
  return json_text(json);
}

}  // namespace mprofiler::analyzer
