// A pool of C11 threads has once parsed a deeply nested document. Culprit: grow_pool.
#include <threads.h>
#include <latch>
#include <string>

#include "../fragmentation/probe.h"

constexpr int kThreads = 12;

static std::latch all_parsed(kThreads);

SITE size_t parse(int depth) {  // NOLINT(misc-no-recursion)
  volatile char token[1000];
  for (volatile char& byte : token) byte = 1;
  return depth == 0 ? std::string(100, ' ').size() : parse(depth - 1) + token[0];
}

static int serve(void* depth) {
  parse(*static_cast<int*>(depth));
  all_parsed.count_down();
  return pause();
}

SITE void grow_pool(int* depth) {
  thrd_t thread{};
  if (thrd_create(&thread, serve, depth) != thrd_success) abort();
}

int main(int /*argc*/, char** argv) {
  int depth = has_flag(argv, "fixed") != 0 ? 1 : 4000;
  for (int count = 0; count < kThreads; ++count) grow_pool(&depth);
  all_parsed.wait();
  report(argv, 0);
}
