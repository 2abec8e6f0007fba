// Decodes just enough of an instruction to move it: its length, and whether it depends on its own address.
#pragma once

#include <cstdint>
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
  uint8_t relative_operand = 0;  // where its 32-bit distance from the next instruction is; 0 if it has none
  uint8_t condition = 0;
  int32_t distance = 0;  // of a jump's or call's target from the next instruction
};

// Empty if `code` ends first, or begins with something that compilers do not emit in ordinary functions.
std::optional<Instruction> decode_instruction(std::string_view code);

}  // namespace mprofiler::tracer
