#include "tracer/os/unwind_index.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

namespace mprofiler::tracer {
namespace {

// How an entry of .eh_frame begins. Assemblers always give the function as such a distance.
struct UnwindEntryStart {
  uint32_t length;       // of the rest; 0 ends the section
  uint32_t common_part;  // 0 if this is one
  int32_t function_distance;
};

constexpr uint8_t kIndexHeader[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};

}  // namespace

UnwindIndex::UnwindIndex(const ElfFile& elf) {
  const ElfFile::Section section = elf.section(".eh_frame");
  entries_start_ = section.address;
  UnwindEntryStart start{};
  for (size_t at = 0; at + sizeof start <= section.bytes.size(); at += sizeof start.length + start.length) {
    std::memcpy(&start, &section.bytes[at], sizeof start);
    if (start.length == 0 || start.common_part == 0) continue;
    const uint64_t entry = section.address + at;
    items_.push_back({entry + offsetof(UnwindEntryStart, function_distance) + start.function_distance, entry});
  }
  std::ranges::sort(items_, {}, &Item::function);
}

size_t UnwindIndex::bytes() const { return sizeof kIndexHeader + (1 + items_.size()) * 2 * sizeof(uint32_t); }

std::string UnwindIndex::placed_at(uint64_t address) const {
  std::string index(std::begin(kIndexHeader), std::end(kIndexHeader));
  const auto add = [&](uint64_t value) { index.append(reinterpret_cast<const char*>(&value), sizeof(uint32_t)); };
  add(entries_start_ - (address + index.size()));
  add(items_.size());
  for (const Item& item : items_) {
    add(item.function - address);
    add(item.entry - address);
  }
  return index;
}

}  // namespace mprofiler::tracer
