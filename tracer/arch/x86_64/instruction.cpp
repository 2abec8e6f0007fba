#include "tracer/arch/x86_64/instruction.h"

#include <array>
#include <cstring>

namespace mprofiler::tracer {
namespace {

// What follows each opcode:  . nothing   m ModRM   1, 2 an immediate of that many bytes   z one of 2 or 4
// v one of 2, 4 or 8   b, Z ModRM and an immediate of 1, or of 2 or 4   t ModRM, and an immediate if it is a test
// s, l a short or long distance   x not decoded
constexpr std::string_view kOneByteForms =
    "mmmm1zxxmmmm1zxx"
    "mmmm1zxxmmmm1zxx"
    "mmmm1zxxmmmm1zxx"
    "mmmm1zxxmmmm1zxx"
    "xxxxxxxxxxxxxxxx"
    "................"
    "xxxmxxxxzZ1bxxxx"
    "ssssssssssssssss"
    "bZxbmmmmmmmmmmmm"
    "..........x....."
    "xxxx....1z......"
    "11111111vvvvvvvv"
    "bb2.xxbZx.xx.xxx"
    "mmmmxxxxmmmmmmmm"
    "ssssxxxxllxsxxxx"
    "xxxx..tt......mm";
constexpr std::string_view kTwoByteForms =
    "xmxxx.xxxxx.xmxx"
    "mmmmmmmmmmmmmmmm"
    "xxxxxxxxmmmmmmmm"
    "x.xxxxxxxxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "bbbbmmm.xxxxmmmm"
    "llllllllllllllll"
    "mmmmmmmmmmmmmmmm"
    "xx.mbmxxxxxmbmmm"
    "mmxmxxmmmxbmmmmm"
    "mmbmbbbm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmx";

// Opcodes of the later maps have the map's number in their high byte.
char form_of(unsigned opcode) {
  const unsigned map = opcode >> 8;
  return map == 0   ? kOneByteForms[opcode]
         : map == 1 ? kTwoByteForms[opcode & 0xff]
         : map == 2 ? 'm'
         : map == 3 ? 'b'
                    : 'x';
}

Instruction::Kind kind_of(unsigned opcode, unsigned extension) {
  using Kind = Instruction::Kind;
  if (opcode == 0xe8) return Kind::call;
  if (opcode == 0xe9 || opcode == 0xeb) return Kind::jump;
  if (opcode >> 4 == 0x7 || opcode >> 4 == 0x18) return Kind::conditional_jump;
  if (opcode >> 2 == 0xe0 >> 2 || (opcode == 0xff && extension == 2)) return Kind::immovable;
  if (opcode == 0xc2 || opcode == 0xc3 || opcode == 0x10b || (opcode == 0xff && extension == 4)) return Kind::leaves;
  return opcode == 0x90 || opcode == 0xcc || opcode == 0x11f ? Kind::padding : Kind::plain;
}

}  // namespace

std::optional<Instruction> decode_instruction(std::string_view code) {
  constexpr size_t kLongest = 15;
  constexpr std::string_view kPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
  std::array<uint8_t, 2 * kLongest + 2> bytes{};
  code.copy(reinterpret_cast<char*>(bytes.data()), kLongest);

  size_t at = 0;
  size_t operand_bytes = 4;
  for (; kPrefixes.find(static_cast<char>(bytes[at])) != std::string_view::npos; ++at) {
    if (bytes[at] == 0x66) operand_bytes = 2;
  }
  if (bytes[at] >> 4 == 4) {
    if ((bytes[at] & 8) != 0) operand_bytes = 8;
    ++at;
  }

  unsigned map = 0;
  if (bytes[at] == 0x0f) {
    map = bytes[at + 1] == 0x38 ? 2 : bytes[at + 1] == 0x3a ? 3 : 1;
    at += map == 1 ? 1 : 2;
  } else if (bytes[at] == 0xc5 || bytes[at] == 0xc4) {  // VEX
    map = bytes[at] == 0xc5 ? 1 : bytes[at + 1] & 31;
    at += bytes[at] == 0xc5 ? 2 : 3;
  }
  const unsigned opcode = map << 8 | bytes[at++];
  char form = form_of(opcode);
  if (form == 'x') return std::nullopt;

  const unsigned extension = bytes[at] >> 3 & 7;
  Instruction instruction{.kind = kind_of(opcode, extension), .condition = static_cast<uint8_t>(opcode & 15)};
  if (form == 't') form = extension > 1 ? 'm' : opcode == 0xf6 ? 'b' : 'Z';
  if (form == 'm' || form == 'b' || form == 'Z') {
    const unsigned mode = bytes[at] >> 6, place = bytes[at] & 7;
    ++at;
    if (mode == 0 && place == 5) instruction.relative_operand = at;
    const unsigned base = mode != 3 && place == 4 ? bytes[at++] & 7 : place;
    at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  }
  if (form == 's') instruction.distance = bytes[at] - (bytes[at] >= 128 ? 256 : 0);
  if (form == 'l') std::memcpy(&instruction.distance, &bytes[at], sizeof instruction.distance);
  if (form == '1' || form == 'b' || form == 's') at += 1;
  if (form == '2') at += 2;
  if (form == 'l') at += 4;
  if (form == 'z' || form == 'Z') at += operand_bytes == 2 ? 2 : 4;
  if (form == 'v') at += operand_bytes;
  instruction.length = at;
  return at <= kLongest && at <= code.size() ? std::optional(instruction) : std::nullopt;
}

}  // namespace mprofiler::tracer
