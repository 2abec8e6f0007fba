// The few instructions that depend on their own address. Each is one word, with its operands in fixed bits, and
// Debian's decoding library could not encode them again.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace mprofiler::tracer::encoding {

constexpr size_t kBytes = 4;
constexpr uint32_t kJump = 0x14000000, kSystemCall = 0xd4000001, kLandingPad = 0xd503245f;  // b, svc 0, bti c

// 0, which is no instruction, beyond the end.
inline uint32_t word_in(std::string_view code, size_t offset) {
  uint32_t word = 0;
  if (offset + kBytes <= code.size()) code.copy(reinterpret_cast<char*>(&word), kBytes, offset);
  return word;
}

// A signed operand.
struct Field {
  unsigned lowest = 0, width = 0;

  uint32_t mask() const { return ((1U << width) - 1) << lowest; }
  int64_t of(uint32_t word) const { return static_cast<int32_t>(word << (32 - lowest - width)) >> (32 - width); }
  uint32_t with(uint32_t word, int64_t value) const { return (word & ~mask()) | (value << lowest & mask()); }
};

constexpr Field kFarDistance{.lowest = 0, .width = 26};

inline bool is_jump(uint32_t word) { return word >> 26 == 0b000101; }
inline bool is_call(uint32_t word) { return word >> 26 == 0b100101; }

// Where a direct branch has its distance, in instructions from itself.
inline std::optional<Field> distance_field(uint32_t word) {
  if (is_jump(word) || is_call(word)) return kFarDistance;
  if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) return Field{.lowest = 5, .width = 19};  // b.cond, cbz
  if ((word >> 25 & 0x3f) == 0x1b) return Field{.lowest = 5, .width = 14};                        // tbz
  return std::nullopt;
}

inline bool is_indirect_branch(uint32_t word) { return word >> 25 == 0b1101011; }
inline bool is_indirect_call(uint32_t word) { return is_indirect_branch(word) && (word >> 21 & 7) == 1; }
inline bool loads_literal(uint32_t word) { return (word & 0x3b000000) == 0x18000000; }

inline unsigned target_register(uint32_t word) { return word & 31; }
inline unsigned source_register(uint32_t word) { return word >> 5 & 31; }

// adr, and adrp, which counts in units of 4 KiB.
inline bool computes_address(uint32_t word) { return (word >> 24 & 0x1f) == 0x10; }
inline bool computes_page(uint32_t word) { return computes_address(word) && word >> 31 != 0; }
constexpr Field kHighAddressBits{.lowest = 5, .width = 19}, kLowAddressBits{.lowest = 29, .width = 2};
constexpr uint64_t kAddressUnit = 4096;

inline uint64_t computed_address(uint32_t word, uint64_t place) {
  const int64_t distance = kHighAddressBits.of(word) * 4 + (kLowAddressBits.of(word) & 3);
  return computes_page(word) ? (place & -kAddressUnit) + distance * kAddressUnit : place + distance;
}

// add, and ldr of 64 bits, with a constant.
inline bool adds_constant(uint32_t word) { return word >> 22 == 0x244; }
inline bool loads_at_constant(uint32_t word) { return word >> 22 == 0x3e5; }
inline uint64_t constant_of(uint32_t word) { return (word >> 10 & 0xfff) * (loads_at_constant(word) ? 8ULL : 1); }

}  // namespace mprofiler::tracer::encoding
