#include <gtest/gtest.h>

#include <random>

#include "analyzer/testing/trace_builder.h"
#include "analyzer/whatif/pools.h"
#include "analyzer/whatif/worker_process.h"

namespace mprofiler::analyzer::whatif {
namespace {

constexpr uint64_t kMapped = 0x7f00'0000'0000;

// Blocks of the function `pooled` go into a pool.
WorkerResult perform(TraceBuilder& trace) {
  Analysis analysis(trace.finish());
  const Moment end = analysis.resolve(MomentSpec::parse("exit"));
  return run_worker(compile_script(analysis, end, pools_by_site(analysis, {"pooled"})), {.pools = 1}, {}, {});
}

double peak_mib(const WorkerResult& result) {
  EXPECT_EQ(result.status, Status::ok) << result.problem;
  return result.readings.empty()
             ? 0
             : static_cast<double>(std::ranges::max(result.readings, {}, &Reading::peak).peak) / kMiB;
}

// A block of 32 MiB, of which a periodic sample sees `resident` after `age`, and which is then released.
double peak_with_sample(Range resident, uint64_t age) {
  TraceBuilder trace;
  trace.allocate(kMapped + 16, 32 * kMiB, StackId::none, Placement::mapped);
  trace.set_tick(age);
  trace.sample({{kMapped + resident.start, kMapped + resident.end}});
  trace.release(kMapped + 16);
  return peak_mib(perform(trace));
}

TEST(Script, FinishesABlockThatASampleCaughtBeingFilled) {
  EXPECT_NEAR(peak_with_sample({0, 8 * kMiB}, 5'000'000), 32, 2);
  EXPECT_NEAR(peak_with_sample({0, 8 * kMiB}, 900'000'000), 8, 2);
  EXPECT_NEAR(peak_with_sample({8 * kMiB, 16 * kMiB}, 5'000'000), 8, 2);
}

// A block of 32 MiB, of which each sample sees only the first page, and which is then released.
double peak_with_empty_samples(const std::vector<bool>& are_still, Placement placement = Placement::unknown) {
  TraceBuilder trace;
  trace.allocate(kMapped + 16, 32 * kMiB, StackId::none, placement);
  trace.set_tick(900'000'000);
  for (const bool still : are_still) {
    const logformat::Mapping mapping{.start = kMapped, .end = kMapped + 64 * kMiB, .runs = {0, 1}};
    const logformat::Residency record{.time = 900'000'000, .still = still, .mappings = {mapping}};
    trace.add({.size = trace.log().add(record), .kind = EventKind::residency});
  }
  trace.release(kMapped + 16);
  return peak_mib(perform(trace));
}

TEST(Script, DoubtsASampleThatMayHaveSeenTheBlockAfterItsRelease) {
  EXPECT_NEAR(peak_with_empty_samples({false}), 32, 2);
  EXPECT_NEAR(peak_with_empty_samples({true}), 0, 2);
  EXPECT_NEAR(peak_with_empty_samples({false, false}), 0, 2);
  EXPECT_NEAR(peak_with_empty_samples({false}, Placement::mapped), 0, 2);
}

TEST(Script, KeepsABlockWhoseAddressIsReusedDuringRealloc) {
  TraceBuilder trace;
  const ThreadId first = trace.add_thread(), second = trace.add_thread();
  trace.switch_to(first);
  trace.allocate(kMapped + 16, 8 * kMiB, StackId::none, Placement::mapped);
  trace.release(kMapped + 16, Call::realloc);
  trace.switch_to(second);
  trace.allocate(kMapped + 16, 4 * kMiB, StackId::none, Placement::mapped);
  trace.switch_to(first);
  trace.allocate(kMapped + 64 * kMiB + 16, 16 * kMiB, StackId::none, Placement::mapped, Call::realloc);
  EXPECT_NEAR(peak_mib(perform(trace)), 20, 2);
}

TEST(Script, TakesOnlyLastingUnexplainedMemoryAsOutsideTheHeap) {
  const Range lasting{kMapped, kMapped + kMiB}, early{TraceBuilder::kHeap, TraceBuilder::kHeap + 4 * kMiB};
  TraceBuilder trace;
  trace.sample({early, lasting});
  trace.allocate(early.start + 16, early.size() - 32);
  trace.sample({early, lasting});
  Analysis analysis(trace.finish());
  const Script script =
      compile_script(analysis, analysis.resolve(MomentSpec::parse("exit")), pools_by_site(analysis, {}));
  EXPECT_EQ(std::ranges::max(script.points, {}, &RecordedPoint::outside_heap).outside_heap, lasting.size());
}

TEST(Script, OfEventsWithoutSenseIsSafeToPerform) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    TraceBuilder trace;
    const StackId stacks[] = {trace.stack({"pooled"}), trace.stack({"plain"})};
    std::vector<ThreadId> threads{ThreadId{}};
    for (int step = 0; step < 1500; ++step) {
      const uint64_t address = TraceBuilder::kHeap + 16 + random() % 24 * 20'000;
      const Call call = std::array{Call::malloc, Call::calloc, Call::realloc, Call::realloc}[random() % 4];
      const unsigned choice = random() % 100;
      if (choice < 45) {
        const uint64_t size = random() % (1 << random() % 18);
        trace.allocate(address, size, stacks[random() % 2], static_cast<Placement>(random() % 4), call);
      }
      if (choice >= 45 && choice < 85) trace.release(address, call);
      if (choice >= 85 && choice < 94) trace.switch_to(threads[random() % threads.size()]);
      if (choice == 94) threads.push_back(trace.add_thread());
      if (choice == 95) trace.add({.kind = EventKind::thread_end});
      if (choice == 96) trace.add({.kind = EventKind::trim});
      if (choice == 97)
        trace.add({.address = random() % 12 - uint64_t{9}, .size = random() % 256, .kind = EventKind::mallopt});
      if (choice == 98) trace.sample({{page_floor(address), page_floor(address) + 8 * kSmallestPage}});
      if (choice == 99 && random() % 4 == 0) threads.push_back(trace.fork());
    }
    const WorkerResult result = perform(trace);
    EXPECT_EQ(result.status, Status::ok) << "seed " << seed << ": " << result.problem << ' ' << result.output;
  }
}

}  // namespace
}  // namespace mprofiler::analyzer::whatif
