#include "analyzer/replay/live_replay.h"

#include <gtest/gtest.h>

#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

class LiveReplayTest : public testing::Test, Observer {
 protected:
  LiveReplayTest() {
    trace_.log().flush_and_wait();
    analysis_.emplace(logformat::TraceLocation{trace_.folder(), trace_.log_path()});
    replay_.emplace(*analysis_, static_cast<Observer&>(*this));
    replay_->advance(UINT32_MAX);
  }

  void on_event(const Step& /*step*/) override { ++events_seen_; }

  void refresh() {
    trace_.log().flush_and_wait();
    replay_->read_on();
    replay_->advance(UINT32_MAX);
  }
  void allocate(uint64_t blocks) {
    for (; blocks != 0; --blocks) trace_.allocate(TraceBuilder::kHeap + 16 + 32 * next_block_++, 10);
  }
  // Of the first process, after so many of its blocks.
  ProcessId add_late_child(uint64_t blocks) {
    logformat::Process child = TraceBuilder::usual_process();
    child.origin = logformat::Process::Origin::fork;
    child.fork_position = blocks;
    trace_.add_process(child);
    const ProcessId id = trace_.process();
    trace_.switch_to(ThreadId{});
    return id;
  }
  uint64_t blocks_of(ProcessId id) const { return replay_->process(id)->live().totals().blocks; }

  TraceBuilder trace_;
  std::optional<Analysis> analysis_;
  std::optional<LiveReplay> replay_;
  uint64_t next_block_ = 0, events_seen_ = 0;
};

TEST_F(LiveReplayTest, AChildHasItsParentsHeapAsOfTheForkHoweverLateItAppears) {
  allocate(10);
  refresh();
  const ProcessId first = add_late_child(4), prompt = add_late_child(10);
  allocate(10);
  refresh();
  const ProcessId recent = add_late_child(15), old = add_late_child(2), coming = add_late_child(20);
  trace_.end_process();
  refresh();
  const ProcessId orphan = add_late_child(17);
  refresh();
  EXPECT_EQ((std::vector{blocks_of(first), blocks_of(prompt), blocks_of(recent), blocks_of(old), blocks_of(coming),
                         blocks_of(orphan)}),
            (std::vector<uint64_t>{4, 10, 15, 2, 20, 17}));
  EXPECT_EQ(events_seen_, analysis_->trace().event_count());
}

TEST_F(LiveReplayTest, ASiteGetsItsNameWhenTheSymbolComes) {
  const auto frame = static_cast<FrameId>(trace_.log().add(logformat::Frame{.address = 0x42}));
  const StackId stack{trace_.log().add(logformat::StackNode{1, frame}) + 1};
  trace_.allocate(TraceBuilder::kHeap + 16, 10, stack);
  refresh();
  const auto site = [&] { return analysis_->sites().describe(analysis_->sites().of(stack)); };
  EXPECT_EQ(site(), "program+0x42");
  trace_.log().add(logformat::Symbol{frame, {{"late", "late.c", 7}}});
  refresh();
  EXPECT_EQ(site(), "late (late.c:7)");
  const Stacks& stacks = analysis_->stacks();
  EXPECT_EQ(stacks.location(stacks.expand(stacks.stand_in(StandIn::stacks)).front()).function, "[stacks]");
}

}  // namespace
}  // namespace mprofiler::analyzer
