#include <gmock/gmock.h>

#include "analyzer/commands/diff/difference.h"
#include "analyzer/render/json_writer.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

using testing::HasSubstr;

// Two runs on one resident page: `grown` goes from 100 to 900 bytes, `gone` from 200 to none, and `same` stays.
class TwoRuns : public testing::Test {
 protected:
  static logformat::TraceLocation record(TraceBuilder& trace, const std::map<std::string, uint64_t>& sizes) {
    const Range page{TraceBuilder::kHeap, TraceBuilder::kHeap + kSmallestPage};
    trace.brk(page.start, page.end);
    uint64_t address = page.start + 16;
    for (const auto& [site, size] : sizes)
      trace.allocate(std::exchange(address, address + 1024), size, trace.stack({site, "main"}));
    trace.mark("steady", {page});
    return trace.finish();
  }

  Difference difference(std::optional<Figure> figure) { return take_difference({&before_}, {&after_}, figure); }

  TraceBuilder first_, second_;
  Analysis before_{record(first_, {{"grown", 100}, {"gone", 200}, {"same", 50}})};
  Analysis after_{record(second_, {{"grown", 900}, {"same", 50}})};
};

// One block, and 64 KiB that are resident.
TEST(TwoMachines, AreEachMeasuredWithTheirOwnPages) {
  const auto record = [](TraceBuilder& trace) {
    const Range heap{TraceBuilder::kHeap, TraceBuilder::kHeap + 64 * kKiB};
    trace.brk(heap.start, heap.end);
    trace.allocate(heap.start + 16, 1000, trace.stack({"site", "main"}));
    trace.mark("steady", {heap});
    return trace.finish();
  };
  TraceBuilder small;
  Analysis before(record(small));
  logformat::RecordingStart start = TraceBuilder::usual_start();
  start.page_size = 64 * kKiB;
  TraceBuilder large(start);
  Analysis after(record(large));

  const Json ledger = Json::parse(difference_json(take_difference({&before}, {&after}, {}), SIZE_MAX))["ledger"];
  EXPECT_EQ(ledger["rss_anon"], (Json{{"before", 64 * kKiB}, {"after", 64 * kKiB}, {"change", 0}}));
  EXPECT_EQ(ledger["retained"]["before"], 60 * kKiB);
  EXPECT_EQ(ledger["retained"]["after"], 0);
}

TEST(TwoWorkers, AreNotComparedAtAMarkThatOneDidNotLiveToSee) {
  TraceBuilder trace;
  trace.allocate(TraceBuilder::kHeap + 16, 1000);
  trace.end_process();
  trace.add_process(TraceBuilder::usual_process());
  trace.allocate(TraceBuilder::kHeap + 16, 3000);
  trace.mark("late");
  Analysis analysis(trace.finish());
  const Side first{&analysis, {.pid = TraceBuilder::kFirstPid}},
      second{&analysis, {.pid = TraceBuilder::kFirstPid + 1}};
  const Json json = Json::parse(difference_json(take_difference(first, second, {}), SIZE_MAX));
  EXPECT_EQ(json["before"]["at"], "event:1");
  EXPECT_EQ(json["ledger"]["live"]["change"], 2000);
}

TEST_F(TwoRuns, AreComparedAtTheirLastSharedMark) {
  const Json json = Json::parse(difference_json(difference(std::nullopt), SIZE_MAX));
  EXPECT_EQ(json["metric"], "rss_anon");
  EXPECT_EQ(json["after"]["at"], "mark:steady");
  EXPECT_EQ(json["ledger"]["rss_anon"]["change"], 0);
  EXPECT_EQ(json["ledger"]["live"], (Json{{"before", 350}, {"after", 950}, {"change", 600}}));
  EXPECT_EQ(json["totals"]["calls"]["change"], -1);
}

TEST_F(TwoRuns, SitesAreRankedByTheSizeOfTheirChange) {
  const Difference bytes = difference(Figure::bytes);
  std::vector<std::pair<std::string, double>> changes;
  changes.reserve(bytes.sites.size());
  for (const SiteChange& site : bytes.sites) changes.emplace_back(site.name.function, site.growth());
  EXPECT_EQ(changes, (decltype(changes){{"grown", 800}, {"gone", -200}, {"same", 0}}));
  const std::string text = difference_text(bytes, 1);
  EXPECT_THAT(text, HasSubstr("2 changed, 1 did not"));
  EXPECT_THAT(text, testing::ContainsRegex(R"(100 B +900 B +\+800 B +\+800% +grown \(grown.c:1\))"));
  EXPECT_THAT(text, testing::ContainsRegex("200 B +0 B +-200 B +-100% +in 1 more"));
}

TEST_F(TwoRuns, OnlyFiguresWithStacksAreDrawn) {
  const std::string path = first_.folder() + "/change.svg";
  Sink out(path);
  EXPECT_THROW(write_difference_svg(difference(Figure::pinned), out), Error);
  write_difference_svg(difference(Figure::bytes), out);
  out.flush();
  EXPECT_THAT(read_file(path).value_or(""), HasSubstr("main (950 B, was 350 B, +600 B)"));
}

TEST_F(TwoRuns, AFigureThatWasNotRecordedIsRefused) { EXPECT_THROW(difference(Figure::cpu), Unsupported); }

}  // namespace
}  // namespace mprofiler::analyzer
