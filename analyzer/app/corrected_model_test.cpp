// What a reading corrects in a full trace holds after it: in later calls, in a forked child, and across checkpoints.
#include <gtest/gtest.h>

#include "analyzer/analysis/snapshot.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

constexpr uint64_t kSmallHeap = 8 * kMiB, kFirstHeap = 0x7f00'0000'0000, kSecondHeap = kFirstHeap + kSmallHeap;
constexpr uint64_t kNoteSize = 504, kNoteStride = 512, kNotes = 10, kTrueDepth = 16;

uint64_t note_at(uint64_t index) { return TraceBuilder::kHeap + 16 + index * kNoteStride; }

// The calls suggest that 7 notes are cached, and that both threads' blocks lie in one heap.
class CorrectedModel : public testing::TestWithParam<bool> {
 protected:
  CorrectedModel() {
    trace_.brk(TraceBuilder::kHeap, TraceBuilder::kHeap + 4 * kSmallestPage);
    for (uint64_t index = 0; index <= kNotes; ++index) trace_.allocate(note_at(index), kNoteSize);
    for (uint64_t index = 0; index < kNotes; ++index) trace_.release(note_at(index));
    for (const uint64_t heap : {kFirstHeap, kSecondHeap}) {
      trace_.allocate(heap + kSmallestPage + 16, 2000, StackId::none, Placement::thread_arena);
    }
    add_reading();
  }

  // All notes but the first are cached.
  void add_reading() {
    using List = logformat::ReadingPart::List;
    const auto traits = [](uint32_t arena) {
      return logformat::RegionTraits{.placement = Placement::thread_arena, .has_top = true, .arena = arena}.packed();
    };
    constexpr uint64_t kLength = 3 * kSmallestPage;
    trace_.log().add(logformat::ReadingPart{
        List::regions, {kFirstHeap, kLength, traits(1), kSmallHeap - kLength, kLength, traits(2)}});
    trace_.log().add(logformat::ReadingPart{List::blocks, {note_at(1), kNotes - 1, 0}});
    trace_.log().add(logformat::Reading{.allocator = "glibc",
                                        .part_count = 2,
                                        .kinds = {{.usable = kNoteSize,
                                                   .stride = kNoteStride,
                                                   .placement = Placement::main_arena,
                                                   .state = logformat::BlockKind::State::cached,
                                                   .tid = TraceBuilder::kFirstPid}},
                                        .settings = {{"tcache_count", std::to_string(kTrueDepth)}}});
    trace_.sample({{TraceBuilder::kHeap, TraceBuilder::kHeap + 4 * kSmallestPage},
                   {kFirstHeap, kFirstHeap + kLength},
                   {kSecondHeap, kSecondHeap + kLength}});
  }

  // Enough for several checkpoints.
  void pass_time() {
    for (int round = 0; round < 300; ++round) {
      trace_.allocate(note_at(kNotes + 1), 4000);
      trace_.release(note_at(kNotes + 1));
    }
  }

  void expect_at_end(const std::vector<uint64_t>& cached_notes) {
    trace_.mark("end");
    const logformat::TraceLocation location = trace_.finish();
    const AnalysisOptions options{.use_cache = GetParam(), .checkpoint_spacing = GetParam() ? 100U : 1'000'000U};
    Analysis(location, options).overview();
    Analysis analysis(location, options);
    const HeapLayout layout = analysis.heap_at(analysis.resolve(MomentSpec::parse("mark:end")));

    std::vector<uint64_t> cached, heaps;
    for (uint64_t index = 0; index <= kNotes; ++index) {
      if (layout.blocks.find(note_at(index))->state == Block::State::cached) cached.push_back(index);
    }
    for (const Region& region : layout.regions) {
      if (region.kind == Region::Kind::thread_heap) heaps.insert(heaps.end(), {region.range.start, region.arena});
    }
    EXPECT_EQ(cached, cached_notes);
    EXPECT_EQ(heaps, (std::vector<uint64_t>{kFirstHeap, 1, kSecondHeap, 2}));
  }

  TraceBuilder trace_;
};

TEST_P(CorrectedModel, CachedBlocksAreReusedInAnyOrder) {
  pass_time();
  trace_.allocate(note_at(3), kNoteSize);
  trace_.release(note_at(kNotes));
  expect_at_end({1, 2, 4, 5, 6, 7, 8, 9, 10});
}

TEST_P(CorrectedModel, AThreadsEndEmptiesItsCache) {
  pass_time();
  trace_.add({.kind = EventKind::thread_end});
  expect_at_end({});
}

TEST_P(CorrectedModel, AChildInheritsTheCorrection) {
  // A child starts from its parent's last call, so one must follow the reading.
  pass_time();
  trace_.fork();
  pass_time();
  expect_at_end({1, 2, 3, 4, 5, 6, 7, 8, 9});
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutCheckpoints, CorrectedModel, testing::Bool());

}  // namespace
}  // namespace mprofiler::analyzer
