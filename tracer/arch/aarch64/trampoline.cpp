// Detours only. They change no register but x16 and x17, which any call may change on its way.
#include "tracer/arch/aarch64/code.h"
#include "tracer/arch/aarch64/encoding.h"
#include "tracer/arch/common/code_buffer.h"

namespace mprofiler::tracer {
namespace {

using namespace encoding;
using namespace std::string_view_literals;

constexpr std::string_view kBackupMark = "mprofiler\0\0\0"sv;
static_assert(kBackupMark.size() + kEntryJumpBytes == kBackupBytes);

class Assembler : public CodeBuffer {
 public:
  using CodeBuffer::add;
  using CodeBuffer::CodeBuffer;

  void add(uint32_t word) { add({reinterpret_cast<const char*>(&word), sizeof word}); }
  void add_address(uint64_t address) { add({reinterpret_cast<const char*>(&address), sizeof address}); }
  void add_jump(uint64_t target) { add(fit(kJump, kFarDistance, static_cast<int64_t>(target - here()) / 4)); }

  // adrp, and add.
  void add_address_into(unsigned number, uint64_t address) {
    constexpr uint32_t kComputePage = 0x90000000, kAddConstant = 0x91000000;
    const auto pages = static_cast<int64_t>(address / kAddressUnit - here() / kAddressUnit);
    add(kLowAddressBits.with(fit(kComputePage | number, kHighAddressBits, pages >> 2), pages));
    add(kAddConstant | address % kAddressUnit << 10 | number << 5 | number);
  }

 private:
  uint32_t fit(uint32_t word, Field field, int64_t value) {
    note_reach(field.of(field.with(word, value)) == value);
    return field.with(word, value);
  }
};

// Where branch protection is on, an indirect call must arrive at one of these: bti c, bti jc, paciasp or pacibsp.
bool is_landing_pad(uint32_t word) {
  return word == kLandingPad || word == 0xd50324df || word == 0xd503233f || word == 0xd503237f;
}

bool jumps_to_second_instruction(std::string_view function) {
  for (size_t at = 0; at < function.size(); at += kBytes) {
    const uint32_t word = word_in(function, at);
    if (const auto field = distance_field(word); field && at + field->of(word) * kBytes == kBytes) return true;
  }
  return false;
}

bool add_moved(Assembler& out, uint32_t word, uint64_t place) {
  if (word == 0 || is_call(word) || is_indirect_call(word) || loads_literal(word)) return false;
  if (const auto field = distance_field(word)) {
    // A conditional branch does not reach far. It skips the jump that skips the jump to its target.
    if (!is_jump(word)) {
      out.add(field->with(word, 2));
      out.add_jump(out.here() + 2 * kBytes);
    }
    out.add_jump(place + field->of(word) * kBytes);
  } else if (computes_address(word)) {
    out.add_address_into(target_register(word), computed_address(word, place));
  } else {
    out.add(word);
  }
  return true;
}

void add_detour(Assembler& out, const TrampolinePlan& plan) {
  using enum TrampolinePlan::Detour;
  // Each load takes the word three or four instructions further on.
  constexpr uint32_t kLoadData = 0x58000060, kLoadEntry = 0x58000090, kLoadSlot = 0xf9400230, kJumpToX16 = 0xd61f0200;
  constexpr unsigned kFifthArgument = 4, kScratch = 17;
  out.add(kLoadData | (plan.detour == with_data_as_argument ? kFifthArgument : kScratch));
  out.add(plan.detour == through_slot ? kLoadSlot : kLoadEntry);
  out.add(kJumpToX16);
  out.add_address(plan.data);
  out.add_address(plan.shim_entry);
}

}  // namespace

std::optional<Trampoline> build_trampoline(const TrampolinePlan& plan, uint64_t address) {
  const bool keeps_pad = is_landing_pad(word_in(plan.code, 0));
  const size_t replaced = keeps_pad ? 2 * kBytes : kBytes;
  if (plan.detour == TrampolinePlan::Detour::none || plan.size < replaced ||
      (keeps_pad && jumps_to_second_instruction(std::string_view(plan.code).substr(0, plan.size)))) {
    return std::nullopt;
  }
  Assembler out(address), jump(plan.function);
  for (size_t at = 0; at < replaced; at += kBytes) {
    if (!add_moved(out, word_in(plan.code, at), plan.function + at)) return std::nullopt;
  }
  out.add_jump(plan.function + replaced);
  out.add(kBackupMark);
  out.add(word_in(plan.code, replaced - kBytes));
  const uint64_t entry = out.here();
  add_detour(out, plan);

  if (keeps_pad) jump.add(kLandingPad);
  jump.add_jump(entry);
  if (!out.is_in_reach() || !jump.is_in_reach()) return std::nullopt;
  return Trampoline{.code = out.code(), .entry_jump = jump.code(), .entry = entry, .original = address};
}

std::optional<uint64_t> find_backup(uint64_t function, std::string_view code) {
  const size_t at = word_in(code, 0) == kLandingPad ? kBytes : 0;
  if (!is_jump(word_in(code, at))) return std::nullopt;
  return function + at + kFarDistance.of(word_in(code, at)) * kBytes - kBackupBytes;
}

std::optional<std::string_view> read_backup(std::string_view backup) {
  if (backup.size() != kBackupBytes || !backup.starts_with(kBackupMark)) return std::nullopt;
  return backup.substr(kBackupMark.size());
}

}  // namespace mprofiler::tracer
