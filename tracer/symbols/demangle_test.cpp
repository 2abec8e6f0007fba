#include "tracer/symbols/demangle.h"

#include <gtest/gtest.h>

namespace mprofiler::tracer {
namespace {

TEST(Demangle, GivesCxxNamesWithoutReturnTypeOrCloneSuffix) {
  EXPECT_EQ(demangle("_ZN4shop4makeIiEEPT_m.isra.0.cold"), "shop::make<int>(unsigned long)");
  EXPECT_EQ(demangle("_Znwm@@GLIBCXX_3.4"), "operator new(unsigned long)");
}

TEST(Demangle, GivesRustNamesOfBothSchemes) {
  EXPECT_EQ(demangle("_ZN5alloc7raw_vec19RawVec$LT$T$C$A$GT$8grow_one17h0123456789abcdefE"),
            "alloc::raw_vec::RawVec<T,A>::grow_one");
  EXPECT_EQ(demangle("_RNvNtCs1234_4shop4cart4fill"), "shop::cart::fill");
}

// Then<Then<...>, Then<...>>, nested `depth` times. Each level refers back to the one below it, so the symbol grows by
// a few bytes where the name doubles. `first` counts the things that the symbol has named before it.
std::string doubling_type(int depth, int first) {
  const auto reference = [](int index) {
    constexpr std::string_view kDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return std::string{'S', kDigits[(index - 1) / 36], kDigits[(index - 1) % 36], '_'};
  };
  std::string type = "4Then";
  for (int level = 1; level < depth; ++level) type += 'I' + reference(first);
  type += "IiiE";
  for (int level = 1; level < depth; ++level) type += reference(first + level) + 'E';
  return type;
}

TEST(Demangle, KeepsTemplateArgumentsThatFit) {
  EXPECT_EQ(demangle("_ZN3BoxI" + doubling_type(2, 1) + "E4fillEv"),
            "Box<Then<Then<int, int>, Then<int, int> > >::fill()");
}

TEST(Demangle, DropsTemplateArgumentsThatExplode) {
  for (const int depth : {11, 25, 70}) {
    EXPECT_EQ(demangle("_ZNK3BoxI" + doubling_type(depth, 1) + "E4fillEv"), "Box<...>::fill(...) const");
  }
}

TEST(Demangle, DoesNotSearchAnExplodingTypeForAParameterPack) {
  // template <class... A> void send(Pair<Huge, A>...)
  EXPECT_EQ(demangle("_Z4sendIJiEEvDp4PairI" + doubling_type(70, 2) + "T_E"), "send<...>(...)");
}

TEST(Demangle, CutsARustNameThatExplodes) {
  // shop::fill::<(T, T)>, where each T is such a pair again. A reference is an offset in base 62, less one.
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  constexpr size_t kDepth = 40;
  const std::string path = "INvC4shop4fill";
  std::string symbol = "_R" + path + std::string(kDepth, 'T') + "hhE";
  for (size_t level = kDepth - 1; level > 0; --level) symbol += {'B', kDigits[path.size() + level - 1], '_', 'E'};
  const std::string name = demangle(symbol + 'E');
  EXPECT_TRUE(name.starts_with("shop::fill::<" + std::string(kDepth, '(') + "u8, u8), (u8, u8))")) << name;
  EXPECT_TRUE(name.ends_with("..."));
  EXPECT_EQ(name.size(), kLongestFunctionName);
}

TEST(Demangle, DoesNotCountAbsurdlyManyRustLifetimes) {
  EXPECT_EQ(demangle("_RNvC1a1fINvC1a1fFGzzzzzzzzz_EuE"), "_RNvC1a1fINvC1a1fFGzzzzzzzzz_EuE");
  EXPECT_EQ(demangle("_RINvC1a1fFG_RL0_hEuE"), "a::f::<for<'a> fn(&'a u8)>");
  EXPECT_EQ(demangle("_RNvCsDG1234_4shop10CFGbuilder"), "shop::CFGbuilder");
}

TEST(Demangle, LeavesOtherNamesAlone) {
  EXPECT_EQ(demangle("i"), "i");
  EXPECT_EQ(demangle("grow.part.0"), "grow");
  EXPECT_EQ(demangle("_Zbroken"), "_Zbroken");
}

}  // namespace
}  // namespace mprofiler::tracer
