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

// Empty if `code` ends first, or begins with no valid instruction.
std::optional<Instruction> decode_instruction(std::string_view code);

constexpr size_t kDirectCallBytes = 5;
// `code` holds the kDirectCallBytes before `return_address`.
std::optional<uint64_t> target_of_direct_call(std::string_view code, uint64_t return_address);

// What a signal handler returns to: mov $SYS_rt_sigreturn, %rax; syscall.
constexpr std::string_view kSignalReturnCode("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);

}  // namespace mprofiler::tracer
