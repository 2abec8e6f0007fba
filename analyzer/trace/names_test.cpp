#include "analyzer/trace/names.h"

#include <gtest/gtest.h>

namespace mprofiler::analyzer {
namespace {

TEST(Names, ShortensDemangledNames) {
  const std::pair<const char*, const char*> cases[] = {
      {"main", "main"},
      {"int a::B<int, std::pair<int, int> >::f(char) const", "a::B::f"},
      {"std::vector<int> load<int>(std::string const&)", "load"},
      {"(anonymous namespace)::Cache::add(int)", "Cache::add"},
      {"std::map<int, int>::operator[](int const&)", "std::map::operator[]"},
      {"std::ostream& operator<< <int>(std::ostream&, Box<int>)", "operator<<"},
      {"bool app::operator<(A const&, A const&)", "app::operator<"},
      {"Task::operator()(int) const", "Task::operator()"},
      {"run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator()"},
      {"name[abi:cxx11](int) [clone .isra.0]", "name"},
      {"char const* find<char>(char const*)", "find"},
      {"void construct_all<int>(int)", "construct_all"},
      {"operator new(unsigned long)", "operator new"},
  };
  for (const auto& [full, expected] : cases) EXPECT_EQ(short_function_name(full), expected);
}

TEST(Names, ShortensRustNames) {
  const std::pair<const char*, const char*> cases[] = {
      {"shop::Cart<T>::fill", "shop::Cart::fill"},
      {"<shop::Cart<u8>>::fill::<u32>", "shop::Cart::fill"},
      {"shop::grow::<[u8; 4]>::{closure#0}", "shop::grow::{closure#0}"},
      {"shop::call::<fn(u8) -> u8>", "shop::call"},
      {"<shop::Hook<fn() -> u8>>::run", "shop::Hook::run"},
      {"<shop::Cart<u8> as core::convert::From<&str>>::from", "<shop::Cart as core::convert::From>::from"},
      {"<&mut [u8] as std::io::Write>::write", "<&mut [u8] as std::io::Write>::write"},
      {"<[u8]>::to_vec_in::<alloc::alloc::Global>", "<[u8]>::to_vec_in"},
      {"alloc::slice::<impl [T]>::to_vec", "alloc::slice::to_vec"},
      {"<shop::Cart<((((...", "<shop::Cart"},
      {"<", "<"},
  };
  for (const auto& [full, expected] : cases) {
    EXPECT_EQ(short_function_name(full), expected);
    EXPECT_EQ(short_function_name(expected), expected);
  }
  // As the first release wrote it into baselines.
  EXPECT_EQ(lasting_function_name("shop::grow::::{closure#0}::"), "shop::grow::{closure#0}");
}

TEST(Names, TellsRustsLibraryByNameAlone) {
  for (const char* name :
       {"<alloc::vec::Vec<shop::Row>>::push", "<[shop::Row]>::to_vec", "<str>::repeat",
        "<u8 as alloc::vec::spec_from_elem::SpecFromElem>::from_elem::<alloc::alloc::Global>",
        "<shop::Row as alloc::string::ToString>::to_string", "<&T as core::fmt::Display>::fmt",
        "<shop::Row as <[_]>::to_vec_in::ConvertVec>::to_vec", "<dyn core::any::Any>::is::<u8>",
        "<<std::sync::Once>::call_once<shop::init>::{closure#0} as core::ops::function::FnOnce<()>>::call_once"}) {
    EXPECT_TRUE(is_standard_library(name, "", "/bin/app")) << name;
  }
  for (const char* name : {"<shop::Cart<alloc::string::String>>::fill", "<alloc::string::String as shop::Pad>::pad",
                           "<&shop::Row as core::fmt::Display>::fmt", "<dyn shop::Shape>::boxed",
                           "<shop::Task as alloc::task::Wake>::wake", "<u8 as shop::Pad>::pad"}) {
    EXPECT_FALSE(is_standard_library(name, "", "/bin/app")) << name;
  }
}

TEST(Names, TellsStandardLibrariesFromThePrograms) {
  EXPECT_TRUE(is_standard_library("void std::vector<Row>::_M_realloc_insert<Row>(Row&&)", "", "/bin/app"));
  EXPECT_TRUE(is_standard_library("allocate", "/usr/include/c++/12/bits/new_allocator.h", "/bin/app"));
  EXPECT_TRUE(is_standard_library("libc.so.6+0x1234", "", "/lib/libc.so.6"));
  EXPECT_TRUE(is_standard_library("alloc::raw_vec::finish_grow", "", "/bin/app"));
  EXPECT_TRUE(is_standard_library("<alloc::string::String as core::clone::Clone>::clone", "", "/bin/app"));
  EXPECT_FALSE(is_standard_library("std::vector<int> load<int>(std::string const&)", "app.cpp", "/bin/app"));
  EXPECT_TRUE(
      is_standard_library("__gthread_mutex_lock", "/usr/include/x86_64-linux-gnu/c++/12/bits/gthr-default.h", ""));
  EXPECT_TRUE(is_standard_library("printf", "/usr/include/x86_64-linux-gnu/bits/stdio2.h", "/bin/app"));
  EXPECT_TRUE(is_standard_library("operator delete(void*)", "", "/lib/mprofiler/libmprofiler_preload.so"));
  EXPECT_FALSE(is_standard_library("pack", "/src/bits/pack.c", "/bin/app"));
  EXPECT_FALSE(is_standard_library("core::Engine::start()", "", "/bin/app"));
  EXPECT_FALSE(is_standard_library("<app::Row as core::clone::Clone>::clone", "src/main.rs", "/bin/app"));
  EXPECT_FALSE(is_standard_library("inflate", "", "/lib/libcrypto.so.3"));
}

TEST(Names, PatternsMatchWholeNames) {
  EXPECT_TRUE(function_matches("z*alloc", "zmalloc"));
  EXPECT_TRUE(function_matches("Pool::get", "Item* Pool<Item>::get(int)"));
  EXPECT_TRUE(function_matches("Map::operator[]", "Map::operator[](int)"));
  EXPECT_FALSE(function_matches("alloc", "xmalloc"));
}

}  // namespace
}  // namespace mprofiler::analyzer
