#include "tracer/sources/residency/residency_sampler.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

namespace mprofiler::tracer {
namespace {

class Residency : public testing::TestWithParam<ResidencySampler::Method> {};

TEST_P(Residency, CountsWrittenPagesButNotThoseOnlyRead) {
  constexpr size_t kScattered = 4000, kPages = 40000, kPage = 4096;
  // Guard pages keep the kernel from merging it with a neighbour.
  auto* const guard =
      static_cast<char*>(mmap(nullptr, (kPages + 2) * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  volatile char* const memory = guard + kPage;
  mprotect(guard + kPage, kPages * kPage, PROT_READ | PROT_WRITE);
  madvise(guard + kPage, kPages * kPage, MADV_NOHUGEPAGE);
  std::vector<uint64_t> expected;
  for (size_t page = 0; page < kScattered; page += 4) {
    EXPECT_EQ(memory[page * kPage], 0);
    memory[(page + 1) * kPage] = 1;
    memory[(page + 2) * kPage] = 1;
    expected.insert(expected.end(), {page == 0 ? 1U : 2U, 2});
  }
  // Longer than one request to the kernel.
  for (size_t page = kScattered; page < kPages; ++page) memory[page * kPage] = 1;
  expected.insert(expected.end(), {1, kPages - kScattered});

  const auto sample = ResidencySampler(getpid(), GetParam()).sample({}, true);
  ASSERT_TRUE(sample);
  EXPECT_THAT(sample->mappings, testing::Contains(testing::AllOf(
                                    testing::Field(&logformat::Mapping::start, reinterpret_cast<uint64_t>(memory)),
                                    testing::Field(&logformat::Mapping::runs, expected))));
  munmap(guard, (kPages + 2) * kPage);
}

INSTANTIATE_TEST_SUITE_P(BothMethods, Residency,
                         testing::Values(ResidencySampler::Method::best, ResidencySampler::Method::pagemap_entries));

}  // namespace
}  // namespace mprofiler::tracer
