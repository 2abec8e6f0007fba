#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <zlib.h>

#include "analyzer/render/report/report_file.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

using testing::HasSubstr;

std::string inflated(const std::string& packed) {
  std::string bytes(1 << 20, '\0');
  uLongf size = bytes.size();
  EXPECT_EQ(uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size, reinterpret_cast<const Bytef*>(packed.data()),
                       packed.size()),
            Z_OK);
  return bytes.substr(0, size);
}

std::string part_in(const std::string& html, const std::string& name) {
  const std::string marker = "id=\"part/" + name + "\">";
  const size_t found = html.find(marker), start = found + marker.size();
  if (found == std::string::npos) return "no such part";
  std::string packed;
  EXPECT_TRUE(absl::Base64Unescape(html.substr(start, html.find('<', start) - start), &packed));
  return inflated(packed);
}

TEST(Part, PacksColumnsAsThePageReadsThem) {
  Part part;
  part["a"].add(300);
  part["b"].add_near(5);
  part["b"].add_near(4);
  part["c"].add_text("hi");
  EXPECT_THAT(inflated(part.pack()), testing::ElementsAreArray<char>(
                                         {1, 'a', 0, 1, '\xac', 2, 1, 'b', 1, 2, 10, 1, 1, 'c', 2, 1, 2, 'h', 'i'}));
}

TEST(Part, ShortensTextBetweenCharacters) {
  EXPECT_EQ(shortened_text("aéb", 2), "a…");
  EXPECT_EQ(shortened_text("a\n", 2), "a\\x0a");
}

TEST(Report, HoldsTheHeapAtAMarkAndNoNameAsMarkup) {
  constexpr uint64_t kHeap = TraceBuilder::kHeap, kEnd = kHeap + 64 * kSmallestPage;
  TraceBuilder trace;
  trace.brk(kHeap, kEnd);
  for (uint64_t page = kHeap; page < kEnd; page += kSmallestPage)
    trace.allocate(page + 16, 100, trace.stack({"<b>keep", "main"}));
  trace.mark("steady", {{kHeap, kEnd}});
  const std::string at_mark = "/0/" + std::to_string(trace.log().event_count());
  trace.release(kHeap + 16);
  Analysis analysis(trace.finish());
  PageData data(analysis, kStacksInFile);
  analysis.replay(data.observers());

  const std::string html = report_html(data, {.chosen = {analysis.resolve(MomentSpec::parse("mark:steady"))}});
  EXPECT_THAT(part_in(html, "main"), HasSubstr(R"("allocations":64,"allocatedBytes":6400)"));
  EXPECT_THAT(part_in(html, "process/0"), HasSubstr("mark:steady"));
  EXPECT_THAT(part_in(html, "moment" + at_mark), HasSubstr(R"("rss_anon":262144,"live":6400)"));
  EXPECT_THAT(part_in(html, "map" + at_mark), HasSubstr("block.gap"));
  EXPECT_THAT(part_in(html, "names"), HasSubstr("<b>keep"));
  EXPECT_EQ(html.find("<b>keep"), std::string::npos);

  EXPECT_LT(report_html(data, {.max_size = html.size() - 1}).size(), html.size());
  EXPECT_THROW(report_html(data, {.max_size = 1000}), Error);
}

}  // namespace
}  // namespace mprofiler::analyzer
