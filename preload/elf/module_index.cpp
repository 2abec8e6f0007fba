#include "preload/elf/module_index.h"

#include "preload/elf/libc_features.h"

namespace mprofiler::preload {
namespace {

// A stack ends at the first frame in any further module.
constexpr size_t kMostIndexedModules = 1024;

struct IndexEntry {
  AddressRange extent;
  CodeModule found;
};

struct ModuleIndex {
  size_t count = 0;
  IndexEntry entries[kMostIndexedModules];  // in the loader's order
};

// An update fills the index that is not in use, and then raises the version. So a reader never waits, even in a signal
// handler that has interrupted an update.
constinit ModuleIndex module_indexes[2];
constinit std::atomic<uint32_t> index_version = 0;

IndexEntry read_entry(LoadedModule module) {
  IndexEntry entry{.extent = module.extent(PF_X), .found = {.module = module}};
  for (const Elf64_Phdr& segment : module.segments()) {
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    entry.found.unwind_index = &at_address<const uint8_t>(module.bias() + segment.p_vaddr);
  }
  return entry;
}

CodeModule search_index(const ModuleIndex& index, uintptr_t address) {
  for (const IndexEntry& entry : std::span(index.entries, index.count)) {
    if (entry.extent.contains(address)) return entry.found;
  }
  return {};
}

}  // namespace

CodeModule find_code_module(uintptr_t address) {
  if (libc.find_object != nullptr) {
    dl_find_object found;
    if (libc.find_object(reinterpret_cast<void*>(address), &found) != 0) return {};
    return {.module = LoadedModule(found.dlfo_link_map),
            .unwind_index = static_cast<const uint8_t*>(found.dlfo_eh_frame)};
  }
  for (;;) {
    const uint32_t version = index_version.load(std::memory_order_acquire);
    const CodeModule found = search_index(module_indexes[version % 2], address);
    std::atomic_thread_fence(std::memory_order_acquire);
    if (index_version.load(std::memory_order_relaxed) == version) return found;
  }
}

void update_module_index(bool has_missed_changes) {
  if (libc.find_object != nullptr) return;
  const uint32_t version = index_version;
  const ModuleIndex& old = module_indexes[version % 2];
  ModuleIndex& index = module_indexes[(version + 1) % 2];
  // A module that is still listed may be unmapped already, so only the headers of new ones are read.
  std::span<const IndexEntry> known(old.entries, has_missed_changes ? 0 : old.count);
  size_t count = 0;
  for (LoadedModule module = LoadedModule::first(); module && count < kMostIndexedModules; module = module.next()) {
    if (module.map()->l_ld == nullptr) continue;
    size_t place = 0;
    while (place < known.size() && known[place].found.module != module) ++place;
    if (place == known.size()) {
      index.entries[count++] = read_entry(module);
      continue;
    }
    index.entries[count++] = known[place];
    known = known.subspan(place + 1);
  }
  index.count = count;
  index_version = version + 1;
}

}  // namespace mprofiler::preload
