#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cmath>
#include <set>
#include <thread>

#include "logformat/allocators/allocation_sampler.h"
#include "logformat/allocators/glibc_block_header.h"
#include "logformat/allocators/known_allocators.h"

namespace mprofiler::allocators {
namespace {

// From the C library itself, since a sanitizer replaces the usual names.
void* libc_symbol(const char* name) { return dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), name); }

const EntryPoint& extension_named(std::string_view name) {
  return kExtensions.at(std::ranges::find_if(kExtensions, [&](const EntryPoint& entry) { return entry.name == name; }) -
                        kExtensions.begin());
}

TEST(GlibcBlockHeader, AgreesWithGlibc) {
  using logformat::Placement;
  const auto placement_of = [](size_t size) {
    void* block = reinterpret_cast<void* (*)(size_t)>(libc_symbol("malloc"))(size);
    const auto address = reinterpret_cast<uint64_t>(block);
    const GlibcBlockHeader header(*reinterpret_cast<uint64_t*>(GlibcBlockHeader::address_for(address)));
    EXPECT_EQ(header.usable(), reinterpret_cast<size_t (*)(void*)>(libc_symbol("malloc_usable_size"))(block));
    EXPECT_TRUE(!header.is_mapped() || GlibcBlockHeader::may_be_mapped(address));
    reinterpret_cast<void (*)(void*)>(libc_symbol("free"))(block);
    return header.placement();
  };
  // Too large for the thread's cache, which may hold blocks of any arena.
  constexpr size_t kUncached = 5000;
  EXPECT_EQ(placement_of(kUncached), Placement::main_arena);
  EXPECT_EQ(placement_of(1 << 30), Placement::mapped);
  std::thread([&] { EXPECT_EQ(placement_of(kUncached), Placement::thread_arena); }).join();
}

TEST(KnownAllocators, AreIdentifiedByTheirSymbols) {
  const auto name_with = [](const std::set<std::string>& symbols) {
    return identify_allocator([&](const char* name) { return symbols.count(name); }).name;
  };
  EXPECT_EQ(&identify_allocator([](const char* name) { return reinterpret_cast<uint64_t>(libc_symbol(name)); }),
            &kGlibc);
  EXPECT_STREQ(name_with({"mallocx", "gnu_get_libc_version", "__libc_malloc"}), "jemalloc");
  EXPECT_STREQ(name_with({"mi_malloc", "__libc_malloc"}), "mimalloc");
  EXPECT_STREQ(name_with({"malloc", "__libc_malloc"}), "other");
}

TEST(KnownAllocators, NameEachEntryPointOnce) {
  std::set<std::string> names;
  for (const EntryPoint& entry : kStandardFunctions) names.insert(entry.name);
  for (const EntryPoint& entry : kExtensions) EXPECT_TRUE(names.insert(entry.name).second) << entry.name;
}

TEST(EntryPoint, DecodesItsArguments) {
  const auto decode = [](std::string_view name, std::vector<uint64_t> values) {
    return extension_named(name).decode([&](size_t index) { return values.at(index); });
  };
  EXPECT_THAT(decode("mi_heap_calloc", {99, 3, 5}), testing::FieldsAre(0, 15, 0, 0, 0));
  EXPECT_THAT(decode("tc_posix_memalign", {99, 64, 5}), testing::FieldsAre(0, 5, 64, 99, 0));
  EXPECT_THAT(decode("reallocarray", {99, 1ULL << 63, 2}), testing::FieldsAre(99, UINT64_MAX, 0, 0, 0));
}

TEST(AllocationSampler, ChoosesBlocksWithTheProbabilityThatTheAnalyzerAssumes) {
  constexpr uint64_t kMean = 4096, kBlocks = 100'000;
  for (const uint64_t size : {64, 4096, 10'000}) {
    AllocationSampler sampler;
    sampler.start(1, kMean, 0);
    double chosen = 0, extras = 0;
    for (uint64_t block = 0; block < kBlocks; ++block) {
      if (sampler.skips(size)) continue;
      ++(sampler.extra_spacing(size) == 0 ? chosen : extras);
      sampler.draw_next(kMean, 0);
    }
    const double probability = -std::expm1(-static_cast<double>(size) / kMean);
    const double deviation = std::sqrt(kBlocks * probability * (1 - probability));
    EXPECT_NEAR(chosen, kBlocks * probability, 4 * deviation) << size;
    const double expected_extras =
        kBlocks * (1 - probability) * -std::expm1(-1.0 / (1 << ExtraSchedule::kFirstSpacing));
    EXPECT_NEAR(extras, expected_extras, 4 * std::sqrt(expected_extras)) << size;
  }
}

TEST(AllocationSampler, TakesAFewThousandExtraSamplesAndThenFewButNeverNone) {
  constexpr uint64_t kMean = 512 << 10, kCalls = 4'000'000;
  AllocationSampler sampler;
  uint64_t taken = 0;
  sampler.start(1, kMean, taken);
  const auto take_from_calls = [&] {
    const uint64_t before = taken;
    for (uint64_t call = 0; call < kCalls; ++call) {
      if (!sampler.skips(0)) sampler.draw_next(kMean, ++taken);
    }
    return static_cast<double>(taken - before);
  };
  EXPECT_NEAR(take_from_calls(), 3500, 200);
  EXPECT_NEAR(take_from_calls(), kCalls / 4096.0, 130);
}

}  // namespace
}  // namespace mprofiler::allocators
