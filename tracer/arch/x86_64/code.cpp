#include "tracer/arch/x86_64/code.h"

#include <Zydis/Decoder.h>

#include <cstring>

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

int32_t distance_at(std::string_view code, size_t offset) {
  int32_t distance = 0;
  std::memcpy(&distance, &code[offset], sizeof distance);
  return distance;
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
    instruction.reaches_far = instruction.length >= kDirectCallBytes;
  } else if ((decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0) {
    instruction.relative_operand = decoded.raw.disp.offset;
  }
  return instruction;
}

std::optional<uint64_t> slot_of_branch(std::string_view code, uint64_t address) {
  const auto branch = decode_instruction(code);
  if (!branch || branch->relative_operand == 0 || branch->kind == Instruction::Kind::plain) return std::nullopt;
  return address + branch->length + distance_at(code, branch->relative_operand);
}

uint32_t with_target(uint32_t /*last_bytes*/, uint64_t next, uint64_t target) { return target - next; }

std::optional<uint32_t> constant_returned_by(std::string_view code) {
  for (const std::string_view prologue : {"\xf3\x0f\x1e\xfa", "\x55", "\x48\x89\xe5"}) {  // endbr64, and a frame
    if (code.starts_with(prologue)) code.remove_prefix(prologue.size());
  }
  if (!code.starts_with('\xb8') || code.size() <= sizeof(uint32_t)) return std::nullopt;  // mov to eax
  return distance_at(code, 1);
}

void visit_loaded_addresses(std::string_view code, uint64_t address,
                            const std::function<void(uint64_t, uint64_t)>& visit) {
  // This opcode, a byte that says "relative to the next instruction", and a distance of four bytes.
  constexpr char kLea = '\x8d';
  constexpr unsigned char kModeBits = 0xc7, kRelative = 0x05, kLength = 6;
  for (size_t at = 0; at + kLength <= code.size(); ++at) {
    if (code[at] != kLea || (code[at + 1] & kModeBits) != kRelative) continue;
    visit(address + at, address + at + kLength + distance_at(code, at + 2));
  }
}

}  // namespace mprofiler::tracer
