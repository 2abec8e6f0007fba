// The whole analyzer, on events that make no sense.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "analyzer/allocators/glibc/thread_heaps.h"
#include "analyzer/render/text.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

Event nonsense_event(std::mt19937_64& random, StackId stack) {
  constexpr uint64_t kBases[] = {0, TraceBuilder::kHeap, ThreadHeaps::kUsualHeapSize * 5, uint64_t{1} << 55};
  const auto any_size = [&] { return random() % (uint64_t{1} << (random() % 8 == 0 ? 55 : random() % 20)); };
  Event event{.address = kBases[random() % 4] + (random() % 2 == 0 ? random() % 16 * 1024 : any_size()),
              .size = any_size(),
              .stack = stack,
              .kind = static_cast<EventKind>(random() % 3 == 0 ? random() % 20 : random() % 2),
              .call = static_cast<Call>(1 + random() % 13)};
  const EventKind kind = as_block_kind(event.kind);
  if (kind == EventKind::allocate || kind == EventKind::extra_allocate) {
    event.usable = event.size + any_size();
    event.placement = static_cast<Placement>(random() % 4);
  }
  if (event.kind == EventKind::brk && random() % 2 == 0) event.size += event.address;
  if (event.kind == EventKind::mallopt) event.address = 1 - random() % 6;
  return event;
}

void add_nonsense_service_sample(std::mt19937_64& random, TraceBuilder& trace, const Event& event, uint32_t processes) {
  const auto any_runs = [&] {
    return std::vector<uint64_t>{event.address / kSmallestPage, random() % 600, random() % 4, random()};
  };
  const logformat::ProcessPages pages{.mappings = {{.start = event.address,
                                                    .end = event.address + event.size,
                                                    .is_shared_memory = random() % 2 == 0,
                                                    .bytes = random(),
                                                    .dirty = random()}},
                                      .shared_runs = any_runs(),
                                      .unused_huge_runs = any_runs(),
                                      .advised_huge_runs = any_runs(),
                                      .running_threads = {event.address, random()},
                                      .ended_threads = {event.address + event.size}};
  std::vector<ProcessId> ids(processes);
  for (uint32_t id = 0; id < processes; ++id) ids[id] = ProcessId{id};
  trace.service_sample(ids, pages,
                       {.anon = random() >> 20, .shared = random() >> 20, .file = random(), .rss_anon = random()});
}

TEST(Replay, AThreadHeapAtAddressZeroMakesNoCycleOfHeaps) {
  TraceBuilder trace;
  const auto allocate = [&](uint64_t heap, uint64_t offset, Placement placement = Placement::thread_arena) {
    trace.allocate(heap * ThreadHeaps::kUsualHeapSize + offset, 100, StackId::none, placement);
  };
  // Two arenas, of which the second has three heaps. Mapped blocks then take the place of all but its middle one.
  for (const uint64_t heap : {0, 1, 2, 3}) allocate(heap, heap < 2 ? kSmallestPage : 64);
  for (const uint64_t heap : {1, 3, 0}) allocate(heap, 2 * kSmallestPage + 16, Placement::mapped);
  for (const uint64_t heap : {2, 4}) allocate(heap, 512);
  Analysis analysis(trace.finish());
  const std::vector<Region> regions = analysis.heap_at(analysis.overview().processes.front().exit).regions;
  EXPECT_EQ(std::ranges::count(regions, Region::Kind::thread_heap, &Region::kind), 2);
}

RC_GTEST_PROP(Replay, SurvivesNonsense, (uint64_t seed)) {
  std::mt19937_64 random(seed);
  logformat::Process first = TraceBuilder::usual_process();
  if (random() % 4 == 0) first.allocator = "jemalloc";
  TraceBuilder trace(TraceBuilder::usual_start(), first);
  trace.log().add(logformat::Label{"pool"});
  trace.log().add(logformat::MappingName{"/lib/libjvm.so"});
  uint32_t processes = 1;
  std::vector<ThreadId> threads{ThreadId{0}};
  for (int step = 0; step < 200; ++step) {
    trace.switch_to(threads[random() % 2 == 0 ? 0 : random() % threads.size()]);
    const Event event = nonsense_event(random, trace.stack({std::to_string(random() % 3)}));
    const uint64_t choice = random() % 200;
    if (choice < 2) threads.push_back(trace.fork());
    processes += choice < 2 ? 1 : 0;
    if (choice == 2) trace.end_process();
    if (choice > 2 && choice < 6) threads.push_back(trace.add_thread());
    if (choice > 190) trace.mark("m", {Range{event.address, event.address + event.size}.touched_pages()});
    if (choice > 194) add_nonsense_service_sample(random, trace, event, processes);
    trace.add(event);
  }
  Analysis analysis(trace.finish());
  HistoryObserver history(analysis.trace(), {.points = 10});
  RC_ASSERT(!summary_text(summarize(analysis, std::nullopt, {&history}), analysis).empty());

  for (const ProcessOverview& process : analysis.overview().processes) {
    const HeapLayout heap = analysis.heap_at(process.exit);
    const Snapshot snapshot = take_snapshot(analysis, process.exit, heap);
    const Ledger& ledger = snapshot.usage.ledger;
    RC_ASSERT(ledger.rss_anon == heap.resident.bytes());
    RC_ASSERT(heap.blocks.entry_count() <= 2 * analysis.trace().event_count());
    const Explanation explanation = explain_memory(analysis, process.exit, heap, &snapshot, Whose::service);
    RC_ASSERT(snapshot_text(snapshot, explanation, heap, analysis, 10, 8).size() < size_t{20'000});
  }
}

}  // namespace
}  // namespace mprofiler::analyzer
