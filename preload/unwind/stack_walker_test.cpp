// The walker against libgcc's unwinder, frame for frame. This file is compiled with -O2 and without frame pointers.
#include "preload/unwind/stack_walker.h"

#include <alloca.h>
#include <gtest/gtest.h>
#include <ucontext.h>
#include <unwind.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "preload/elf/libc_features.h"
#include "preload/unwind/stack_shortcuts.h"

extern "C" void* __libc_stack_end;

namespace mprofiler::preload {
namespace {

using Stack = std::vector<uintptr_t>;  // innermost first

struct Bench {
  explicit Bench(uintptr_t top = page_end(address_of(__libc_stack_end)), uint32_t limit = ring::kMaxFrames) {
    learn_machine();
    find_libc_features();
    walker->reset(*rules, top, limit);
  }

  std::unique_ptr<RuleTable> rules = std::make_unique<RuleTable>();
  std::unique_ptr<StackWalker> walker = std::make_unique<StackWalker>();
  std::unique_ptr<StackShortcuts> shortcuts = std::make_unique<StackShortcuts>();
  std::map<uint64_t, uint32_t> slots;  // by hash
  Stack ours, expected, rebuilt;
  std::map<uint64_t, Stack> by_hash;
  std::mt19937 random{7};
  bool compares = true;
  int walks = 0, recognitions = 0;
};

Bench* bench;

_Unwind_Reason_Code note_expected_frame(_Unwind_Context* context, void* /*unused*/) {
  int is_interrupted = 0;
  if (const uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted))
    bench->expected.push_back(address + is_interrupted);
  return _URC_NO_REASON;
}

[[gnu::noinline]] void capture() {
  const CallerFrame& caller = MPROFILER_CALLER();
  const uint32_t recognised = bench->shortcuts->slot_of(caller, bench->walker->memory());
  const uint64_t hash = bench->walker->walk(caller);
  const uint32_t slot = bench->slots.try_emplace(hash, bench->slots.size() + 1).first->second;
  if (recognised == 0) bench->shortcuts->learn(caller, *bench->walker, [slot] { return slot; });
  bench->recognitions += recognised != 0 ? 1 : 0;
  ASSERT_TRUE(recognised == 0 || recognised == slot);

  // As the tracer does: keep the unchanged frames and take only the others.
  Stack& rebuilt = bench->rebuilt;
  rebuilt.resize(bench->walker->take_unchanged_depth());
  while (rebuilt.size() < bench->walker->depth()) rebuilt.push_back(bench->walker->return_address(rebuilt.size()));
  bench->ours.assign(rebuilt.rbegin(), rebuilt.rend());
  ++bench->walks;
  if (!bench->compares) return;

  bench->expected.clear();
  _Unwind_Backtrace(note_expected_frame, nullptr);
  bench->expected.erase(bench->expected.begin());  // this function
  ASSERT_EQ(bench->ours, bench->expected);
  ASSERT_EQ(bench->by_hash.try_emplace(hash, bench->ours).first->second, bench->ours);
}

void keep(const void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

void descend(int depth);

[[gnu::noinline]] void plain(int depth) {
  descend(depth);
  keep(nullptr);
}

[[gnu::noinline]] void two_call_sites(int depth) {
  descend(depth);
  if (bench->random() % 2 == 0) descend(depth / 2);
  keep(nullptr);
}

[[gnu::noinline]] void with_alloca(int depth) {
  void* space = alloca(16 + bench->random() % 4 * 16);
  keep(space);
  descend(depth);
  keep(space);
}

[[gnu::noinline]] void large(int depth) {
  char space[20000];
  descend(depth);
  keep(space);
}

[[gnu::noinline]] void realigned(int depth) {
  alignas(128) char fixed[128];
  void* variable = alloca(16 + bench->random() % 300);
  keep(fixed);
  descend(depth);
  keep(variable);
}

[[gnu::noinline]] void through_libc(int depth) {
  int values[] = {depth, depth};
  qsort(values, 2, sizeof(int), [](const void* left, const void*) {
    descend(*static_cast<const int*>(left));
    return 0;
  });
}

#ifdef __x86_64__
[[gnu::noinline]] void clobbers_frame_pointer(int depth) {
  asm volatile("mov %0, %%rbp" : : "r"(uint64_t{bench->random()}) : "rbp");
#else
// GCC saves x29 only as a frame pointer, and does not use that in a frame of fixed size.
[[gnu::noinline, gnu::optimize("no-omit-frame-pointer")]] void clobbers_frame_pointer(int depth) {
  asm volatile("mov x29, %0" : : "r"(uint64_t{bench->random()}));
#endif
  descend(depth);
  keep(nullptr);
}

int signalled_depth;

[[gnu::noinline]] void through_signal(int depth) {
  signalled_depth = depth;
  raise(SIGUSR1);
  keep(nullptr);
}

std::vector<void (*)(int)> shapes;

[[gnu::noinline]] void descend(int depth) {
  if (depth == 0 || bench->random() % 8 == 0) capture();
  if (depth > 0 && !testing::Test::HasFailure()) shapes[bench->random() % shapes.size()](depth - 1);
  keep(nullptr);
}

void explore(Bench& own, std::vector<void (*)(int)> chosen, int rounds) {
  bench = &own;
  shapes = std::move(chosen);
  for (int round = 0; round < rounds; ++round) descend(static_cast<int>(own.random() % 12));
  EXPECT_GE(own.walks, rounds);
}

TEST(StackWalker, AgreesWithLibgccWhileReusingOuterFrames) {
  Bench own;
  explore(own, {plain, two_call_sites, with_alloca, large, through_libc, clobbers_frame_pointer}, 3000);
}

// Few shapes of varying size make stale frames line up with new ones.
TEST(StackWalker, IsNotFooledByStaleFrames) {
  Bench own;
  explore(own, {plain, with_alloca}, 5000);
}

TEST(StackShortcuts, RecogniseMostOfAFewStacksAndNeverAnother) {
  Bench own;
  own.compares = false;
  bench = &own;
  shapes = {plain, two_call_sites, with_alloca, clobbers_frame_pointer};
  for (int round = 0; round < 50000; ++round) descend(static_cast<int>(own.random() % 3));
  EXPECT_GT(own.recognitions, own.walks / 2);
}

TEST(StackShortcuts, RecogniseNothingOnceTheSlotsAreForgotten) {
  Bench own;
  bench = &own;
  // Counted in memory, so that the loop is not unrolled into three stacks.
  while (own.walks < 3) {
    if (own.walks == 2) own.shortcuts->forget_slots();
    descend(0);
  }
  EXPECT_EQ(own.recognitions, 1);
}

TEST(StackWalker, AgreesWithLibgccOnRealignedFrames) {
  Bench own;
  explore(own, {plain, realigned, with_alloca, clobbers_frame_pointer}, 1000);
}

TEST(StackWalker, AgreesWithLibgccThroughSignalFrames) {
  struct sigaction action {};
  action.sa_handler = [](int) {
    descend(signalled_depth);
    keep(nullptr);
  };
  action.sa_flags = SA_NODEFER;
  sigaction(SIGUSR1, &action, nullptr);
  Bench own;
  explore(own, {plain, realigned, through_signal, through_libc}, 300);
}

TEST(StackWalker, AgreesWithLibgccOnAnotherThread) {
  std::thread([] {
    Bench own(thread_pointer());
    explore(own, {plain, with_alloca, large}, 500);
  }).join();
}

TEST(StackWalker, KeepsTheInnermostFramesAndMarksTheCut) {
  Bench own(page_end(address_of(__libc_stack_end)), 5);
  own.compares = false;
  bench = &own;
  shapes = {plain};
  descend(10);
  ASSERT_EQ(own.ours.size(), 6U);
  EXPECT_EQ(own.ours.back(), ring::kCutFrame);
  EXPECT_EQ(own.ours[1], own.ours[3]);
}

TEST(StackWalker, StaysOnAFibersStack) {
  Bench own;
  own.compares = false;
  bench = &own;
  shapes = {plain};
  std::vector<char> stack(64 << 10);
  ucontext_t main_context, fiber;
  getcontext(&fiber);
  fiber.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  fiber.uc_link = &main_context;
  makecontext(&fiber, reinterpret_cast<void (*)()>(descend), 1, 3);
  swapcontext(&main_context, &fiber);
  // descend, three times (plain, descend), and makecontext's entry.
  EXPECT_EQ(own.ours.size(), 8U);
}

}  // namespace
}  // namespace mprofiler::preload
