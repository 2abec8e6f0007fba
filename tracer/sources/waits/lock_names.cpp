#include "tracer/sources/waits/lock_names.h"

#include <fmt/core.h>

#include <cstring>

#include "tracer/symbols/debug_search.h"
#include "tracer/symbols/demangle.h"

namespace mprofiler::tracer {
namespace {

using Place = logformat::WaitResource::Place;

// An arena starts with its lock. These offsets are glibc's from 2.27 on.
constexpr uint64_t kArenaHeapAlignment = 64 << 20;
constexpr uint64_t kNextArenaOffset = 2160;

std::optional<uint64_t> read_word(pid_t pid, uint64_t address) {
  uint64_t word = 0;
  const std::string bytes = ProcessMemory::read_only(pid).read_bytes(address, sizeof word);
  if (bytes.size() != sizeof word) return std::nullopt;
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

// A thread's arena follows the header of its first heap, which points to it.
bool is_thread_arena(pid_t pid, uint64_t address) {
  const uint64_t offset = address % kArenaHeapAlignment;
  return (offset == 0x20 || offset == 0x30) && read_word(pid, address - offset) == address;
}

// The arenas form a ring, which identifies the main one where libc has no symbol for it.
bool is_main_arena(pid_t pid, uint64_t address) {
  const auto next = read_word(pid, address + kNextArenaOffset);
  return next && (*next == address || is_thread_arena(pid, *next));
}

}  // namespace

const std::vector<LockNames::Variable>& LockNames::variables_of(const ModuleFile& module) {
  const auto [entry, is_new] = variables_.try_emplace(module.id);
  const auto binary = is_new ? ElfFile::open(module.file) : std::nullopt;
  if (!binary) return entry->second;
  const auto add_variables = [&variables = entry->second](const ElfFile& file) {
    for (const ElfFile::Symbol& symbol : file.variables())
      variables.push_back({symbol.address, symbol.size, symbol.name});
  };
  add_variables(*binary);
  if (!binary->has_debug_info()) {
    // No debuginfod: a download would hold up the recording of waits.
    const auto debug = find_debug_file(module.record, &*binary, {recording_.settings().debug_dirs});
    if (debug.file) add_variables(*debug.file);
  }
  std::ranges::sort(entry->second, {}, &Variable::address);
  return entry->second;
}

bool LockNames::name_in_module(const WatchedProcess& process, logformat::WaitResource& futex) {
  // A module's data follows its code.
  const auto code = std::find_if(process.maps.rbegin(), process.maps.rend(), [&](const MapsLine& line) {
    return line.start <= futex.address && line.is_executable && line.inode != 0;
  });
  if (code == process.maps.rend()) return false;
  AddressSpace space(process.pid(), recording_.modules(), recording_.stacks());
  space.add_mapped(*code);
  const AddressSpace::LoadedFile* loaded = space.find(futex.address);
  if (loaded == nullptr) return false;

  const uint64_t in_file = futex.address - loaded->bias;
  const std::string& path = loaded->file->record.path;
  const std::string module = path.substr(path.rfind('/') + 1);
  const std::vector<Variable>& variables = variables_of(*loaded->file);
  const auto after = std::ranges::upper_bound(variables, in_file, {}, &Variable::address);
  if (after != variables.begin() && in_file - after[-1].address < after[-1].size) {
    futex.place = Place::symbol;
    futex.name = demangle(after[-1].symbol);
    if (in_file != after[-1].address) futex.name += fmt::format("+{:#x}", in_file - after[-1].address);
  } else {
    futex.place = Place::module;
    futex.name = fmt::format("{}+{:#x}", module, in_file);
  }
  const bool may_be_arena = futex.place == Place::module && module.starts_with("libc");
  if (futex.name == "main_arena" || (may_be_arena && is_main_arena(process.pid(), futex.address))) {
    futex.place = Place::main_arena;
    futex.name = "main_arena";
  }
  return true;
}

void LockNames::name(WatchedProcess& process, logformat::WaitResource& futex) {
  if (is_thread_arena(process.pid(), futex.address)) {
    futex.place = Place::thread_arena;
    return;
  }
  const MapsLine* line = processes_.mapping_at(process, futex.address);
  if (line == nullptr) return;
  if (!line->is_shared && name_in_module(process, futex)) return;
  futex.place = line->name.starts_with("/memfd:mprofiler-") ? Place::profiler : Place::mapping;
  futex.name = line->name;
  if (line->is_shared) {
    futex.inode = line->inode;
    futex.number = line->offset + (futex.address - line->start);
  }
}

}  // namespace mprofiler::tracer
