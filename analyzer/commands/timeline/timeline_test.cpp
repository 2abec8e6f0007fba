#include "analyzer/analysis/timeline/timeline.h"

#include <gtest/gtest.h>

#include "analyzer/commands/timeline/plot.h"

namespace mprofiler::analyzer {
namespace {

Lane lane_with(Lane::Shape shape, const std::vector<double>& values_each_second) {
  Lane lane{.shape = shape};
  for (const double value : values_each_second)
    lane.points.push_back({static_cast<double>(lane.points.size()) * 1e9, value});
  return lane;
}

TEST(Lane, MeansFollowItsShape) {
  const TimeSpan span{0.5e9, 2e9};
  EXPECT_EQ(lane_with(Lane::Shape::sampled, {0, 12, 12}).mean_in(span), 11);
  EXPECT_EQ(lane_with(Lane::Shape::held, {0, 12, 99}).mean_in(span), 8);
  EXPECT_EQ(lane_with(Lane::Shape::cumulative, {0, 12, 12}).mean_in(span), 4);
  EXPECT_EQ(lane_with(Lane::Shape::scattered, {0, 12, 99}).mean_in(span), 12);
  EXPECT_EQ(lane_with(Lane::Shape::sampled, {1}).mean_in(span), std::nullopt);
}

TEST(PointCollector, KeepsPeaksAndEndsInBoundedMemory) {
  PointCollector collector({1000, 99'000}, 10);
  for (int time = 100'000; time >= 0; --time) collector.add({static_cast<double>(time), time == 4321 ? 9.0 : time % 2});
  const std::vector<LanePoint> points = collector.finish();
  EXPECT_LE(points.size(), 100);
  EXPECT_EQ(points.front().time, 999);
  EXPECT_EQ(points.back().time, 99'001);
  EXPECT_EQ(std::ranges::max(points, {}, &LanePoint::value).time, 4321);
}

TEST(Correlation, RanksByStrengthAndLeavesOutWhatStandsStill) {
  // Python's statistics.correlation gives 0.8 for the first two.
  Timeline timeline{
      {0, 4e9},
      {lane_with(Lane::Shape::scattered, {1, 2, 3, 4, 5}), lane_with(Lane::Shape::held, {1, 3, 2, 5, 4}),
       lane_with(Lane::Shape::sampled, {7, 7, 7, 7, 7}), lane_with(Lane::Shape::sampled, {9, 7, 5, 3, 1})}};
  for (LanePoint& point : timeline.lanes[1].points) point.time -= 0.5e9;
  const Ranking ranking = rank_by_correlation(timeline, 0);
  ASSERT_EQ(ranking.correlations.size(), 2);
  EXPECT_EQ(ranking.correlations[0].lane, 3);
  EXPECT_LT(ranking.correlations[0].of_values, -0.99);
  EXPECT_NEAR(ranking.correlations[1].of_values, 0.8, 1e-9);
  EXPECT_TRUE(rank_by_correlation(timeline, 2).correlations.empty());
}

TEST(Plot, DrawsALineThroughItsColumns) {
  Lane lane{.shape = Lane::Shape::held, .points = {{0, 0}, {25, 10}, {35, 10}, {39, 5}}};
  const std::vector<std::string> expected = {"┊ ╭─╮ ", "┊ │ ╰─", "──╯   "};
  EXPECT_EQ(draw_line(PlotValues(lane, {0, 60}, 6), {6, 3}, {true, false, false, false, false, false}), expected);
}

}  // namespace
}  // namespace mprofiler::analyzer
