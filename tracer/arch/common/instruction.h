// Decodes just enough of machine code to follow its calls, and to move an instruction.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace mprofiler::tracer {

struct Instruction {
  enum class Kind {
    plain,
    padding,  // nop or int3
    leaves,   // ret, ud2 or an indirect jump
    jump,
    conditional_jump,
    call,
    immovable,  // an indirect call, or a jump that has only a short form
  };

  Kind kind = Kind::plain;
  uint8_t length = 0;
  bool reaches_far = false;      // with_target can lead it to a trampoline
  uint8_t relative_operand = 0;  // on x86-64: where its 32-bit distance from the next instruction is; 0 if it has none
  uint8_t condition = 0;
  int32_t distance = 0;  // of a jump's or call's target from the next instruction
};

// Empty if `code` ends first, or begins with no valid instruction.
std::optional<Instruction> decode_instruction(std::string_view code);

// If `code` at `address` begins with a call or jump through a word of its module, such as that of an import: the word's
// address.
std::optional<uint64_t> slot_of_branch(std::string_view code, uint64_t address);

// The last four bytes of the call or jump before `next`, changed so that it leads to `target`.
uint32_t with_target(uint32_t last_bytes, uint64_t next, uint64_t target);

// Visits where `code` at `address` seems to compute an address within its module, and that address.
void visit_loaded_addresses(std::string_view code, uint64_t address,
                            const std::function<void(uint64_t place, uint64_t loaded)>& visit);

// The number that a function returns, if `code` shows that it does nothing else.
std::optional<uint32_t> constant_returned_by(std::string_view code);

// Empty unless `code`, which ends at `return_address`, is one direct call.
inline std::optional<uint64_t> target_of_direct_call(std::string_view code, uint64_t return_address) {
  const auto call = decode_instruction(code);
  const bool is_call = call && call->kind == Instruction::Kind::call && call->length == code.size();
  return is_call ? std::optional(return_address + call->distance) : std::nullopt;
}

}  // namespace mprofiler::tracer
