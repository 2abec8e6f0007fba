// The text and the JSON of the commands, for a heap whose figures are known.
#include <gmock/gmock.h>

#include "analyzer/app/dispatch.h"
#include "analyzer/render/json_writer.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

using testing::ContainsRegex;

// 512 resident pages, each with one block of 100 bytes.
class SparseHeap : public testing::Test {
 protected:
  SparseHeap() {
    const Range heap{TraceBuilder::kHeap, TraceBuilder::kHeap + 2 * kMiB};
    trace_.brk(heap.start, heap.end);
    for (uint64_t page = heap.start; page < heap.end; page += kSmallestPage)
      trace_.allocate(page + 16, 100, trace_.stack({"keep", "main"}));
    trace_.mark("steady", {heap});
    trace_.finish();
  }

  std::string output_of(std::vector<std::string> words) {
    words.push_back(trace_.folder());
    testing::internal::CaptureStdout();
    const int status = run_manalyze(words);
    std::string text = testing::internal::GetCapturedStdout();
    EXPECT_EQ(status, 0);
    return text;
  }
  Json json_from(const std::string& command) { return Json::parse(output_of({command, "--json"})); }

  TraceBuilder trace_;
};

TEST_F(SparseHeap, AsText) {
  EXPECT_THAT(output_of({"summary"}), ContainsRegex("512 allocations of 50.0 KiB"));
  EXPECT_THAT(output_of({"snapshot", "--at", "mark:steady"}), ContainsRegex("2.0 MiB, measured\n +live +50.0 KiB +2%"));
  EXPECT_THAT(output_of({"sites", "--frames", "2"}), ContainsRegex("50.0 KiB 100% +keep .*\n +by main"));
  EXPECT_THAT(output_of({"history"}), ContainsRegex("2.0 MiB +50.0 KiB"));
  EXPECT_THAT(output_of({"events", "-n", "3"}), ContainsRegex("malloc +555500000010 +100 +keep"));
}

TEST_F(SparseHeap, AsJson) {
  EXPECT_EQ(json_from("summary")["unfreed_bytes"], 51200);
  EXPECT_EQ(json_from("snapshot")["blame"][0]["function"], "keep");
  EXPECT_EQ(json_from("sites")["sites"][0]["value"], 51200);
  EXPECT_EQ(json_from("history")["points"].back()["live_blocks"], 512);
  EXPECT_EQ(json_from("events")["events"].back()["name"], "steady");
  EXPECT_EQ(json_from("timeline")["series"][0]["points"].back()[1], 51200);
}

TEST_F(SparseHeap, PassesItsOwnBaseline) {
  const std::string path = trace_.folder() + "/baseline.json";
  output_of({"check", "--save-baseline", path});
  EXPECT_THAT(read_file(path).value_or(""),
              ContainsRegex("\n +\\{\"function\":\"keep\",\"file\":\"keep.c\",\"value\":512\\}\n"));
  EXPECT_THAT(output_of({"check", "--baseline", path}), ContainsRegex("PASSED: 5 checks"));
}

}  // namespace
}  // namespace mprofiler::analyzer
