#include "tracer/symbols/kernel_symbols.h"

#include <gtest/gtest.h>

namespace mprofiler::tracer {
namespace {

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
