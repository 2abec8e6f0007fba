#include <dwarf.h>
#include <gtest/gtest.h>

#include "tracer/unwind/frame_rules.h"

namespace mprofiler::tracer {
namespace {

// What the linker writes for the PLT: after byte 11 of an entry, one more word has been pushed.
TEST(DwarfExpression, OfAPltEntry) {
  const DwarfExpression plt = {{DW_OP_breg7, 8}, {DW_OP_breg16, 0}, {DW_OP_lit15}, {DW_OP_and}, {DW_OP_lit11},
                               {DW_OP_ge},       {DW_OP_lit3},      {DW_OP_shl},   {DW_OP_plus}};
  DwarfRegisters registers{};
  registers[kDwarfStackPointer] = 0x7000;
  registers[kDwarfReturnAddress] = 0x1026;
  EXPECT_EQ(evaluate_dwarf(plt, registers, 0, StackCopy(0, "")), 0x7008);
  registers[kDwarfReturnAddress] = 0x102b;
  EXPECT_EQ(evaluate_dwarf(plt, registers, 0, StackCopy(0, "")), 0x7010);
}

TEST(DwarfExpression, ReadsNothingOutsideTheCopy) {
  const StackCopy stack{0x7000, std::string_view("\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0", 16)};
  const DwarfExpression at_cfa = {{DW_OP_call_frame_cfa}, {DW_OP_deref}};
  EXPECT_EQ(evaluate_dwarf(at_cfa, {}, 0x7008, stack), 2);
  for (const uint64_t address : {0x6fffUL, 0x7009UL, UINT64_MAX}) {
    EXPECT_EQ(evaluate_dwarf(at_cfa, {}, address, stack), std::nullopt);
  }
  EXPECT_EQ(evaluate_dwarf({{DW_OP_lit1}, {DW_OP_plus}}, {}, 0, stack), std::nullopt);
  EXPECT_EQ(evaluate_dwarf({{DW_OP_bregx, 99}}, {}, 0, stack), std::nullopt);
  EXPECT_EQ(evaluate_dwarf(DwarfExpression(100, {DW_OP_lit1}), {}, 0, stack), std::nullopt);
}

}  // namespace
}  // namespace mprofiler::tracer
