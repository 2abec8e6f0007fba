#include "analyzer/render/waits/wait_names.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

using ResourceType = WaitResource::Type;
using FutexPlace = WaitResource::Place;

bool is_ephemeral_port(const std::string& endpoint) {
  constexpr long kFirstEphemeralPort = 32768;
  return std::strtol(endpoint.c_str() + endpoint.rfind(':') + 1, nullptr, 10) >= kFirstEphemeralPort;
}

std::string exact_socket_name(const WaitResource& socket) {
  if (socket.name.empty()) return socket.inode != 0 ? fmt::format("socket:[{}]", socket.inode) : "a socket";
  const auto unix_end = [](const std::string& name, uint64_t inode) {
    return name.empty() && inode != 0 ? fmt::format("socket:[{}]", inode) : name;
  };
  const bool is_unix = socket.name == "unix";
  const std::string remote = is_unix ? unix_end(socket.remote, socket.number) : socket.remote;
  return fmt::format("{} {}{}{}", socket.name, is_unix ? unix_end(socket.local, socket.inode) : socket.local,
                     remote.empty() ? "" : " -> ", remote);
}

std::string stable_socket_name(const WaitResource& socket, const std::string& peers) {
  if (socket.name.empty()) return "sockets";
  const bool is_unix = socket.name == "unix";
  if (!is_unix && socket.remote.empty()) {
    return fmt::format("{} {}", socket.name, is_ephemeral_port(socket.local) ? "listeners" : socket.local);
  }
  if (!peers.empty()) return fmt::format("{} connections with {}", socket.name, peers);
  if (!socket.local.empty() && (is_unix || !is_ephemeral_port(socket.local))) {
    return fmt::format("{} connections at {}", socket.name, socket.local);
  }
  if (socket.remote.empty()) return "unix sockets";
  const bool keeps_port = is_unix || !is_ephemeral_port(socket.remote);
  return fmt::format("{} connections to {}", socket.name,
                     keeps_port ? socket.remote : socket.remote.substr(0, socket.remote.rfind(':')));
}

}  // namespace

const char* kind_of(const WaitResource& resource) {
  constexpr const char* kKinds[] = {"other", "futex", "pipe",  "socket", "epoll", "poll",
                                    "disk",  "sleep", "child", "signal", "file",  "lock"};
  return resource.place == FutexPlace::thread_exit ? "join" : kKinds[static_cast<size_t>(resource.type)];
}

bool is_arena_lock(const WaitResource& resource) {
  return resource.place == FutexPlace::main_arena || resource.place == FutexPlace::thread_arena;
}

const char* name_of(WaitRow::Ending ending) {
  constexpr const char* kNames[] = {"unknown", "thread",        "timeout",  "interrupt",
                                    "network", "kernel_thread", "outsider", "profiler"};
  return kNames[ending <= WaitRow::Ending::profiler ? static_cast<size_t>(ending) : 0];
}

const char* name_of(logformat::WaitProcess::Role role) {
  using Role = logformat::WaitProcess::Role;
  return role == Role::target ? "target" : role == Role::descendant ? "descendant" : "discovered";
}

WaitNames::WaitNames(Analysis& analysis, const WaitTrace& waits, const WaitTally& tally)
    : analysis_(analysis), waits_(waits), tally_(tally), lock_sites_(find_lock_sites(analysis, waits, tally)) {
  for (const auto& [id, times] : tally.threads) threads_by_tid_[{waits.thread(id).process, waits.thread(id).tid}] = id;
}

const LockSite* WaitNames::lock_site(ResourceId id) const {
  const auto found = lock_sites_.find(id);
  return found != lock_sites_.end() ? &found->second : nullptr;
}

std::string WaitNames::futex_name(ResourceId id, bool is_exact) const {
  const WaitResource& futex = waits_.resource(id);
  const std::string at = is_exact && futex.address != 0 ? fmt::format(" at {:#x}", futex.address) : "";
  switch (futex.place) {
    case FutexPlace::symbol:
    case FutexPlace::module:
      return futex.name;
    case FutexPlace::main_arena:
      return "malloc's arena lock (main_arena)";
    case FutexPlace::thread_arena:
      return "malloc's arena lock" + at;
    case FutexPlace::profiler:
      return "mprofiler itself";
    case FutexPlace::thread_exit: {
      const auto thread = threads_by_tid_.find({futex.process, futex.number});
      if (!is_exact || thread == threads_by_tid_.end()) return "the end of other threads";
      return "the end of thread " + waits_.thread(thread->second).name;
    }
    default:
      break;
  }
  if (const LockSite* block = lock_site(id)) {
    return fmt::format("a futex{} in a block from {}", at, analysis_.sites().describe(block->site));
  }
  if (futex.inode != 0) {
    const std::string memory = futex.name.starts_with("/dev/zero") ? "shared memory" : futex.name;
    return is_exact ? fmt::format("a futex at +{:#x} in {}", futex.number, memory) : "futexes in " + memory;
  }
  return (is_exact ? "a futex" + at : "futexes") + (futex.name.empty() ? "" : " in " + futex.name);
}

std::string WaitNames::exact(ResourceId id) const {
  const WaitResource& resource = waits_.resource(id);
  switch (resource.type) {
    case ResourceType::futex:
      return futex_name(id, true);
    case ResourceType::pipe:
      return resource.inode != 0 ? fmt::format("pipe:[{}]", resource.inode) : "a pipe";
    case ResourceType::socket:
      return exact_socket_name(resource);
    case ResourceType::epoll:
      return resource.process != WaitProcessId::none ? fmt::format("epoll fd {}", resource.number) : "epoll";
    case ResourceType::file:
      return fmt::format("{} fd {}", resource.name, resource.number);
    default:
      return stable(id, WaitProcessId::none);
  }
}

std::string WaitNames::peer_names(ResourceId id, WaitProcessId own) const {
  constexpr size_t kMostNames = 3;
  std::set<std::string> names;
  for (const WaitProcessId peer : waits_.peers_of(id, own)) {
    if (names.size() < kMostNames) names.insert(waits_.process(peer).name);
  }
  return absl::StrJoin(names, ", ");
}

std::string WaitNames::stable(ResourceId id, WaitProcessId own) const {
  const WaitResource& resource = waits_.resource(id);
  switch (resource.type) {
    case ResourceType::futex:
      return resource.place == FutexPlace::symbol || resource.place == FutexPlace::module ? in_sentence(id)
                                                                                          : futex_name(id, false);
    case ResourceType::pipe: {
      const std::string peers = peer_names(id, own);
      return peers.empty() ? "pipes" : "pipes with " + peers;
    }
    case ResourceType::socket:
      return stable_socket_name(resource, peer_names(id, own));
    case ResourceType::disk:
      return resource.name.empty() ? "a disk" : "disk " + resource.name;
    case ResourceType::child:
      return "child processes";
    case ResourceType::signal:
      return "signals";
    default:
      return resource.name.empty() ? kind_of(resource) : resource.name;
  }
}

std::string WaitNames::in_sentence(ResourceId id) const {
  const FutexPlace place = waits_.resource(id).place;
  return place == FutexPlace::symbol || place == FutexPlace::module ? '`' + waits_.resource(id).name + '`' : exact(id);
}

const std::string& WaitNames::call_path(StackId stack) const {
  constexpr size_t kMostFunctions = 8;
  const auto [entry, is_new] = call_paths_.try_emplace(stack);
  std::string& path = entry->second;
  if (!is_new || stack == StackId::none) return path;
  const Stacks& stacks = analysis_.stacks();
  size_t functions = 0;
  for (const LocationId id : stacks.expand(stack, Stacks::Leaf::as_recorded)) {
    const Location& location = stacks.location(id);
    if (!location.has_symbol || is_standard_library(location.function, location.file, location.module)) continue;
    const bool has_line = functions == 0 && !location.file.empty();
    path += (functions > 0 ? " < " : "") + (has_line ? describe(location) : short_function_name(location.function));
    if (++functions == kMostFunctions) break;
  }
  return path;
}

}  // namespace mprofiler::analyzer
