// Counters in a mapping of the program's own, of which few are ever used. Culprit: reserve_counters.
#include <sys/mman.h>
#include <random>
#include <span>

#include "../fragmentation/probe.h"

constexpr size_t kBytes = 96 * MIB;

SITE std::span<uint64_t> reserve_counters(int advice) {
  void* start = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(start, kBytes, advice);
  return {static_cast<uint64_t*>(start), kBytes / sizeof(uint64_t)};
}

int main(int /*argc*/, char** argv) {
  const std::span<uint64_t> counters = reserve_counters(has_flag(argv, "fixed") != 0 ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): every run does the same
  for (int count = 0; count < 6000; ++count) counters[random() % counters.size()] = 1;
  report(argv, 0);
}
