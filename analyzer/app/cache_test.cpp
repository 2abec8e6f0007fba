#include "analyzer/replay/cache.h"

#include <gtest/gtest.h>

#include "analyzer/render/json.h"
#include "analyzer/testing/random_program.h"

namespace mprofiler::analyzer {
namespace {

class CacheTest : public testing::Test {
 protected:
  CacheTest() {
    RandomProgram program(trace_, 1);
    for (int step = 1; step <= 12'000; ++step) {
      program.step();
      if (step % 2000 == 0) program.mark("m");
    }
    location_ = trace_.finish();
    expected_ = answers({.use_cache = false});
  }

  std::string answers(const AnalysisOptions& options = {.checkpoint_spacing = 100}) {
    Analysis analysis(location_, options);
    std::string text;
    for (const char* moment : {"worst", "mark:m#5", "event:11900"}) {
      text += json_text(json_of(take_snapshot(analysis, analysis.resolve(MomentSpec::parse(moment))), analysis, 100));
    }
    return text;
  }
  std::string cache_path() const { return location_.log_path + ".cache"; }

  TraceBuilder trace_;
  logformat::TraceLocation location_;
  std::string expected_;
};

TEST_F(CacheTest, CheckpointsGiveTheSameAnswers) {
  EXPECT_FALSE(read_file(cache_path()));
  EXPECT_EQ(answers(), expected_);
  const Trace trace(location_);
  const auto cache = Cache::open(trace);
  ASSERT_NE(cache, nullptr);
  const Checkpoint* checkpoint = cache->last_before(ProcessId{}, 11'900);
  ASSERT_NE(checkpoint, nullptr);
  EXPECT_NE(cache->load(*checkpoint), nullptr);
  EXPECT_EQ(answers(), expected_);
}

TEST_F(CacheTest, DamageChangesNoAnswer) {
  answers();
  const std::string intact = read_file(cache_path()).value_or("");
  ASSERT_GT(intact.size(), 1000);
  for (const size_t at : {size_t{20}, intact.size() / 2, intact.size() - 400, intact.size() - 20, intact.size() - 8}) {
    std::string damaged = intact;
    damaged[at] ^= 1;
    write_file(cache_path(), damaged);
    EXPECT_EQ(answers(), expected_) << at;
  }
  write_file(cache_path(), intact.substr(0, intact.size() / 2));
  EXPECT_EQ(answers(), expected_);
}

TEST_F(CacheTest, IsNotBelievedForACopyOfTheLog) {
  answers();
  const std::string copy = trace_.folder() + "/copy";
  std::filesystem::copy_file(location_.log_path, copy);
  std::filesystem::copy_file(cache_path(), copy + ".cache");
  EXPECT_EQ(Cache::open(Trace({trace_.folder(), copy})), nullptr);
}

TEST_F(CacheTest, AnUnwritableCacheIsNoError) {
  // Permissions would not stop root.
  std::filesystem::create_directory(cache_path() + ".draft");
  EXPECT_EQ(answers(), expected_);
  EXPECT_FALSE(read_file(cache_path()));
}

}  // namespace
}  // namespace mprofiler::analyzer
