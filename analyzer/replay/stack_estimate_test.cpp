#include <gtest/gtest.h>

#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

// A heap of one size, in which each page has room for 64 blocks, and one call in 64 is an extra sample.
class StackEstimateTest : public testing::Test {
 protected:
  static constexpr uint64_t kSize = 64, kPages = 2048, kSpacing = 6;
  using Counts = std::map<StackId, uint64_t>;

  static logformat::RecordingStart sampled_start() {
    logformat::RecordingStart start = TraceBuilder::usual_start();
    start.sample_bytes = uint64_t{1} << 40;
    return start;
  }
  static uint64_t address_of(uint64_t page, uint64_t slot = 0) {
    return TraceBuilder::kHeap + page * kSmallestPage + slot * kSize;
  }

  void take(uint64_t address, StackId stack) {
    trace_.add({.address = address,
                .size = kSize,
                .usable = kSize,
                .stack = stack,
                .kind = EventKind::extra_allocate,
                .call = Call::malloc,
                .alignment_log2 = kSpacing});
  }
  void take_and_free(uint64_t count, StackId stack) {
    for (uint64_t page = 0; page < count; ++page) {
      take(address_of(page, 32), stack);
      trace_.add({.address = address_of(page, 32), .kind = EventKind::extra_release, .call = Call::free});
    }
  }

  // The first `full_pages` are full, and each of the others has one block.
  void read(uint64_t full_pages = 0) {
    logformat::ReadingPart blocks;
    uint64_t end = 0;
    for (uint64_t page = 0; page < kPages; ++page) {
      const uint64_t count = page < full_pages ? kSmallestPage / kSize : 1;
      blocks.numbers.insert(blocks.numbers.end(), {address_of(page) - end, count, 0});
      end = address_of(page, count);
    }
    const uint32_t first_part = trace_.log().add(blocks);
    trace_.log().add(
        logformat::ReadingPart{logformat::ReadingPart::List::regions, {address_of(0), kPages * kSmallestPage, 0}});
    trace_.mark("read", {{address_of(0), address_of(kPages)}});
    trace_.log().add(logformat::Reading{.has_blocks_in_use = true,
                                        .first_part = first_part,
                                        .part_count = 2,
                                        .kinds = {{.usable = kSize, .stride = kSize, .stack = stand_in_}}});
    location_ = trace_.finish();
  }

  Counts blocks_by_stack(const AnalysisOptions& options = {}, Range range = kAllAddresses) {
    Analysis analysis(location_, options);
    analysis.overview();
    const Moment moment = analysis.resolve(MomentSpec::parse("mark:read"));
    const auto replay = analysis.seek(moment);
    Counts counts;
    replay->process(moment.process)->layout().blocks.for_each_live(range, [&](const Block& block) {
      ++counts[block.stack];
    });
    return counts;
  }

  TraceBuilder trace_{sampled_start()};
  StackId stand_in_ = trace_.stack({"stand_in"}), one_ = trace_.stack({"one"}), other_ = trace_.stack({"other"});
  logformat::TraceLocation location_;
};

TEST_F(StackEstimateTest, SitesShareInProportionAlsoFromACheckpoint) {
  for (uint64_t page = 0; page < kPages; page += 64) take(address_of(page), page % 256 == 0 ? other_ : one_);
  take_and_free(500, other_);
  read();
  Counts counts = blocks_by_stack();
  EXPECT_NEAR(counts[other_], kPages / 4.0, kPages / 100.0);
  EXPECT_EQ(counts[one_] + counts[other_], kPages);
  EXPECT_EQ(blocks_by_stack({.checkpoint_spacing = 100}), counts);
}

TEST_F(StackEstimateTest, ADenseTableDoesNotNameSurvivors) {
  for (uint64_t page = 0; page < 100; ++page) take(address_of(page), one_);
  read(100);
  EXPECT_EQ(blocks_by_stack(), (Counts{{one_, 6400}, {stand_in_, kPages - 100}}));
}

TEST_F(StackEstimateTest, WithoutALiveSampleTheOnlySiteOfThatSizeIsNamed) {
  take_and_free(500, one_);
  read();
  EXPECT_EQ(blocks_by_stack({.checkpoint_spacing = 100}), (Counts{{one_, kPages}}));
}

TEST_F(StackEstimateTest, WithoutALiveSampleNeitherOfTwoSitesIsNamed) {
  take_and_free(400, one_);
  take_and_free(100, other_);
  read();
  EXPECT_EQ(blocks_by_stack(), (Counts{{stand_in_, kPages}}));
}

TEST_F(StackEstimateTest, ALiveSampleOfTheOnlySiteNamesNoLessThanNone) {
  take(address_of(1000), one_);
  take_and_free(500, one_);
  read();
  EXPECT_EQ(blocks_by_stack(), (Counts{{one_, kPages}}));
}

TEST_F(StackEstimateTest, ADenseTableDoesNotOutvoteTheSamplesAmongSurvivors) {
  for (uint64_t page = 0; page < 100; ++page) take(address_of(page), other_);
  take(address_of(1000), one_);
  take_and_free(500, one_);
  read(100);
  EXPECT_EQ(blocks_by_stack(), (Counts{{other_, 6400}, {one_, kPages - 100}}));
}

TEST_F(StackEstimateTest, ALiveSampleOfAnotherSiteKeepsTheRestUnnamed) {
  take(address_of(1000), other_);
  take_and_free(500, one_);
  read();
  Counts counts = blocks_by_stack();
  EXPECT_EQ(counts[one_], 0);
  EXPECT_GT(counts[stand_in_], kPages * 3 / 4);
}

TEST_F(StackEstimateTest, ALineOfPythonIsOneSiteHoweverTheInterpreterAllocates) {
  trace_.log().add(logformat::Module{.path = "/usr/bin/python3"});
  trace_.frame("line", logformat::Frame::Type::python);
  for (const char* function : {"format", "resize"})
    trace_.frame(function, logformat::Frame::Type::code, logformat::ModuleId{1});
  const StackId formatting = trace_.stack({"format", "line"}), resizing = trace_.stack({"resize", "line"});
  take_and_free(250, formatting);
  take_and_free(250, resizing);
  read();
  Counts counts = blocks_by_stack();
  EXPECT_EQ(counts[formatting] + counts[resizing], kPages);
}

TEST_F(StackEstimateTest, AChildsSamplesNameNoMoreThanTheyStandFor) {
  trace_.fork();
  take(address_of(1000), one_);
  take(address_of(1100), one_);
  take_and_free(500, one_);
  read();
  EXPECT_NEAR(blocks_by_stack()[one_], 2 << kSpacing, 2);
}

TEST_F(StackEstimateTest, SamplesReachToAnEndThatTheyCanHaveMissedByChance) {
  trace_.fork();
  for (uint64_t page = 1024; page <= kPages - 256; page += 128) take(address_of(page), one_);
  read();
  EXPECT_EQ(blocks_by_stack({}, {address_of(0), address_of(1024)})[one_], 0);
  // Seven samples stand for 444 more blocks, among 1,017.
  EXPECT_NEAR(blocks_by_stack({}, {address_of(kPages - 255), address_of(kPages)})[one_], 255 * 444 / 1017.0, 2);
}

}  // namespace
}  // namespace mprofiler::analyzer
