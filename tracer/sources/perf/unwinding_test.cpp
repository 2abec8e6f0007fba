#include <dwarf.h>
#include <gtest/gtest.h>

#include "tracer/symbols/kernel_symbols.h"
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
  EXPECT_EQ(evaluate_dwarf(plt, registers, 0, {}), 0x7008);
  registers[kDwarfReturnAddress] = 0x102b;
  EXPECT_EQ(evaluate_dwarf(plt, registers, 0, {}), 0x7010);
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

TEST(KernelSymbols, NamesFunctionsOnlyAndNothingIfHidden) {
  const KernelSymbols symbols(
      "ffffffffc0001000 t xfs_read\t[xfs]\nffffffff81000000 T first\nffffffff81000040 D table\n"
      "ffffffff81000100 t second\n");
  EXPECT_EQ(symbols.function_at(0xffffffff810000ff), "first");
  EXPECT_EQ(symbols.function_at(0xffffffff81000100), "second");
  EXPECT_EQ(symbols.function_at(0xffffffffc0001004), "xfs_read");
  EXPECT_EQ(symbols.function_at(0x1000), "");
  EXPECT_EQ(KernelSymbols("0000000000000000 T hidden\n").function_at(0xffffffff81000000), "");
}

}  // namespace
}  // namespace mprofiler::tracer
