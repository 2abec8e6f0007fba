#include "tracer/arch/aarch64/code.h"

#include "tracer/arch/aarch64/encoding.h"

namespace mprofiler::tracer {
namespace {

using namespace encoding;

Instruction::Kind kind_of(uint32_t word) {
  using Kind = Instruction::Kind;
  constexpr uint32_t kNothing = 0xd503201f, kBreakpoint = 0xd4200000, kBreakpointBits = 0xffe0001f;
  if (is_call(word)) return Kind::call;
  if (is_jump(word)) return Kind::jump;
  if (distance_field(word)) return Kind::conditional_jump;
  if (is_indirect_call(word) || loads_literal(word)) return Kind::immovable;
  if (is_indirect_branch(word) || (word & kBreakpointBits) == kBreakpoint) return Kind::leaves;
  return word == kNothing ? Kind::padding : Kind::plain;
}

// The first of the next few instructions that `is_wanted` and reads the register which the one at `at` has set.
size_t next_user(std::string_view code, size_t at, bool (*is_wanted)(uint32_t)) {
  // A compiler puts other work in between.
  constexpr size_t kFarthest = 8 * kBytes;
  for (size_t next = at + kBytes; next <= at + kFarthest; next += kBytes) {
    const uint32_t word = word_in(code, next);
    if (is_wanted(word) && source_register(word) == target_register(word_in(code, at))) return next;
  }
  return 0;
}

}  // namespace

std::optional<Instruction> decode_instruction(std::string_view code) {
  const uint32_t word = word_in(code, 0);
  if (word == 0) return std::nullopt;
  Instruction instruction{.kind = kind_of(word), .length = kBytes, .reaches_far = is_call(word) || is_jump(word)};
  if (const auto field = distance_field(word)) instruction.distance = static_cast<int32_t>((field->of(word) - 1) * 4);
  return instruction;
}

// It takes three: the slot's page, a load from there, and the branch.
std::optional<uint64_t> slot_of_branch(std::string_view code, uint64_t address) {
  const size_t load = computes_page(word_in(code, 0)) ? next_user(code, 0, loads_at_constant) : 0;
  if (load == 0 || next_user(code, load, is_indirect_branch) == 0) return std::nullopt;
  return computed_address(word_in(code, 0), address) + constant_of(word_in(code, load));
}

uint32_t with_target(uint32_t last_bytes, uint64_t next, uint64_t target) {
  return kFarDistance.with(last_bytes, static_cast<int64_t>(target - next) / 4 + 1);
}

std::optional<uint32_t> constant_returned_by(std::string_view code) {
  constexpr uint32_t kMoveToW0 = 0x52800000;
  constexpr Field kConstant{.lowest = 5, .width = 16};
  const uint32_t word = word_in(code, word_in(code, 0) == kLandingPad ? kBytes : 0);
  return kConstant.with(word, 0) == kMoveToW0 ? std::optional<uint32_t>(kConstant.of(word) & UINT16_MAX) : std::nullopt;
}

void visit_loaded_addresses(std::string_view code, uint64_t address,
                            const std::function<void(uint64_t, uint64_t)>& visit) {
  for (size_t at = 0; at < code.size(); at += kBytes) {
    const uint32_t word = word_in(code, at);
    if (const size_t sum = computes_page(word) ? next_user(code, at, adds_constant) : 0) {
      visit(address + at, computed_address(word, address + at) + constant_of(word_in(code, sum)));
    }
  }
}

}  // namespace mprofiler::tracer
