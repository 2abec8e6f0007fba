#include "tracer/arch/x86_64/instruction.h"

#include <Zydis/Decoder.h>

namespace mprofiler::tracer {
namespace {

Instruction::Kind kind_of(const ZydisDecodedInstruction& decoded) {
  using Kind = Instruction::Kind;
  const bool is_direct = decoded.raw.imm[0].is_relative;
  const ZydisMnemonic mnemonic = decoded.mnemonic;
  if (mnemonic == ZYDIS_MNEMONIC_CALL) return is_direct ? Kind::call : Kind::immovable;
  if (mnemonic == ZYDIS_MNEMONIC_JMP) return is_direct ? Kind::jump : Kind::leaves;
  if (mnemonic == ZYDIS_MNEMONIC_RET || mnemonic == ZYDIS_MNEMONIC_UD2) return Kind::leaves;
  if (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3) return Kind::padding;
  if (!is_direct) return Kind::plain;
  // The opcodes 7x and 0f 8x hold a condition. The others are loop, jrcxz and xbegin.
  return decoded.opcode >> 4 == 7 || decoded.opcode >> 4 == 8 ? Kind::conditional_jump : Kind::immovable;
}

}  // namespace

std::optional<Instruction> decode_instruction(std::string_view code) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &decoded))) {
    return std::nullopt;
  }
  Instruction instruction{
      .kind = kind_of(decoded), .length = decoded.length, .condition = static_cast<uint8_t>(decoded.opcode & 15)};
  if (decoded.raw.imm[0].is_relative) {
    instruction.distance = static_cast<int32_t>(decoded.raw.imm[0].value.s);
  } else if ((decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0) {
    instruction.relative_operand = decoded.raw.disp.offset;
  }
  return instruction;
}

std::optional<uint64_t> target_of_direct_call(std::string_view code, uint64_t return_address) {
  const auto call = decode_instruction(code);
  const bool is_call = call && call->kind == Instruction::Kind::call && call->length == kDirectCallBytes;
  return is_call ? std::optional(return_address + call->distance) : std::nullopt;
}

}  // namespace mprofiler::tracer
