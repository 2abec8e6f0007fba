#include "tracer/sources/waits/lock_names.h"

#include <fmt/core.h>

#include "tracer/inspect/inspectors.h"
#include "tracer/symbols/debug_search.h"
#include "tracer/symbols/demangle.h"

namespace mprofiler::tracer {

using Place = logformat::WaitResource::Place;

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
  for (const auto& [allocator, inspector] : all_inspectors()) {
    if (inspector->name_lock_in_module(ProcessMemory::read_only(process.pid()), futex)) break;
  }
  return true;
}

void LockNames::name(WatchedProcess& process, logformat::WaitResource& futex) {
  for (const auto& [allocator, inspector] : all_inspectors()) {
    if (inspector->name_lock_in_heap(ProcessMemory::read_only(process.pid()), futex)) return;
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
