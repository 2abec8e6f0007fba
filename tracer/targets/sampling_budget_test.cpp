#include "tracer/targets/sampling_budget.h"

#include <gtest/gtest.h>

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kMillisecond = 1'000'000, kMinute = 60'000 * kMillisecond;

TEST(SamplingBudget, OneSlowSampleDoesNotDelayTheNext) {
  SamplingBudget budget;
  budget.charge(kMinute, 30 * kMillisecond);
  EXPECT_TRUE(budget.allows(kMinute + 30 * kMillisecond));
}

TEST(SamplingBudget, SlowSamplesTakeFourPercentEvenAfterALongRest) {
  SamplingBudget budget;
  uint64_t spent = 0;
  for (uint64_t now = 60 * kMinute; now < 61 * kMinute; now += 10 * kMillisecond) {
    if (!budget.allows(now)) continue;
    budget.charge(now, 10 * kMillisecond);
    spent += 10 * kMillisecond;
  }
  EXPECT_NEAR(static_cast<double>(spent) / kMinute, 0.04, 0.001);
}

}  // namespace
}  // namespace mprofiler::tracer
