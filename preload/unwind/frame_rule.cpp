#include "preload/unwind/frame_rule.h"

#include <bit>

#include "preload/elf/module_index.h"

namespace mprofiler::preload {
namespace {

//   63              40 39  37 36     21 20         0
//  |  generation + 1  | kind |  saved  | offset / 8 |
constexpr unsigned kGenerationShift = 40;

uint64_t generation_bits(uint32_t generation) { return (uint64_t{generation} % 0xffffff + 1) << kGenerationShift; }

uint64_t pack_rule(FrameRule rule) {
  return uint64_t{static_cast<uint8_t>(rule.kind)} << 37 | uint64_t{std::bit_cast<uint16_t>(rule.saved)} << 21 |
         rule.offset / 8;
}

FrameRule unpack_rule(uint64_t bits) {
  return {.offset = static_cast<uint32_t>(bits & 0x1fffff) * 8,
          .saved = std::bit_cast<SavedSlots>(static_cast<uint16_t>(bits >> 21)),
          .kind = static_cast<FrameRule::Kind>(bits >> 37 & 7)};
}

// Two runtimes have code without unwind tables that keeps a frame pointer. Go's linker leaves a note with a build id.
// V8 has its built-in functions in its own module, between C++ and the code that it generates.
FrameRule rule_without_row(uintptr_t address) {
  constexpr uint32_t kGoBuildId = 4;
  const LoadedModule module = find_code_module(address).module;
  if (!module) return {.kind = FrameRule::Kind::outermost};
  if (module.find_note("Go", kGoBuildId) != 0) return {.kind = FrameRule::Kind::go_code};
  const bool is_v8 = module.find_symbol("_ZN2v82V810GetVersionEv") != nullptr;
  return {.kind = is_v8 ? FrameRule::Kind::generated_code : FrameRule::Kind::outermost};
}

}  // namespace

RuleTable::Slot* RuleTable::slot_for(uintptr_t return_address, bool claim) {
  constexpr unsigned kLongestProbe = 16;
  // Nearby code gets nearby slots, so that a small program touches few pages of the table.
  const uint64_t first = ((return_address >> 16) * 0x9E3779B97F4A7C15ULL >> (64 - kBits)) + (return_address >> 3);
  for (unsigned step = 0; step < kLongestProbe; ++step) {
    Slot& slot = slots_[(first + step * step) % (1 << kBits)];
    uintptr_t owner = slot.return_address.load(std::memory_order_relaxed);
    if (owner == 0 && !claim) return nullptr;
    if (owner == 0 && slot.return_address.compare_exchange_strong(owner, return_address)) return &slot;
    if (owner == return_address) return &slot;
  }
  return nullptr;
}

FrameRule RuleTable::find(uintptr_t return_address, uint32_t generation, RowSearch& search) {
  if (const Slot* slot = slot_for(return_address, false)) {
    const uint64_t bits = slot->rule.load(std::memory_order_relaxed);
    if ((bits ^ generation_bits(generation)) >> kGenerationShift == 0) return unpack_rule(bits);
  }
  // A call can be its function's last instruction, so the return address itself may belong to the next one.
  const RowResult result = find_unwind_row(return_address - 1, search);
  if (result == RowResult::no_module) return {.kind = FrameRule::Kind::generated_code};
  const FrameRule rule = result == RowResult::found ? reduce_row(search) : rule_without_row(return_address - 1);
  if (Slot* slot = slot_for(return_address, true)) {
    slot->rule.store(generation_bits(generation) | pack_rule(rule), std::memory_order_relaxed);
  }
  return rule;
}

}  // namespace mprofiler::preload
