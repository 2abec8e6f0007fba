#include <gmock/gmock.h>
#include <zlib.h>

#include "analyzer/app/dispatch.h"
#include "analyzer/commands/export/csv_tables.h"
#include "analyzer/render/flame_graph.h"
#include "analyzer/render/xml.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string exported(const TraceBuilder& trace, std::vector<std::string> words) {
  const std::string path = trace.folder() + "/exported";
  words.insert(words.begin(), {"export", trace.folder(), "-o", path});
  EXPECT_EQ(run_manalyze(words), 0);
  // zlib passes a file that is not gzipped through.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::string bytes(1 << 16, '\0');
  bytes.resize(std::max(gzread(file.get(), bytes.data(), bytes.size()), 0));
  return bytes;
}

TEST(Export, EscapesAnyBytes) {
  EXPECT_EQ(xml_text("<a b='\"'>&]]>\x01\xff\xef\xbf\xbf"),
            R"(&lt;a b=&#39;&quot;&#39;&gt;&amp;]]&gt;\x01\xff\xef\xbf\xbf)");
  EXPECT_EQ(csv_text("a,\"b\"\n=1"), R"("a,""b""\x0a=1")");
  EXPECT_EQ(csv_text(""), "\"\"");
  for (const std::string formula : {"=1", "+1", "-1", "@a", "  =1"})
    EXPECT_EQ(csv_text(formula), "\"'" + formula + '"');
}

TEST(Export, StackSamplesKeepTheirUnitAndTheAllocatorsFrames) {
  using Type = logformat::StackSample::Type;
  TraceBuilder trace;
  const StackId stack = trace.stack({"malloc", "main"});
  trace.log().add(logformat::StackSample{.type = Type::cpu, .stack = stack, .weight = 3});
  trace.log().add(logformat::StackSample{.type = Type::fault, .stack = stack, .weight = 40});
  trace.log().add(logformat::StackSample{.type = Type::off_cpu, .stack = stack, .weight = 1'250'000'000});
  trace.finish();
  EXPECT_THAT(exported(trace, {"-f", "svg", "-m", "cpu"}), HasSubstr("malloc (3 samples, 100.00%)"));
  EXPECT_THAT(exported(trace, {"-f", "svg", "-m", "faults"}), HasSubstr("malloc (40 faults, 100.00%)"));
  EXPECT_THAT(exported(trace, {"-f", "svg", "-m", "off-cpu"}), HasSubstr("malloc (1.25 s, 100.00%)"));
  EXPECT_THAT(exported(trace, {"-f", "pprof", "-m", "off-cpu"}),
              testing::AllOf(HasSubstr("nanoseconds"), HasSubstr("malloc")));
  EXPECT_THAT(exported(trace, {"-f", "csv", "-m", "off-cpu"}), HasSubstr(R"(off-cpu,1250000000,"malloc")"));
  EXPECT_THAT(exported(trace, {"-f", "csv", "--table", "stacks"}), HasSubstr(R"(0,2,0,true,"malloc")"));
}

TEST(Export, InterruptedInstructionsWithoutASymbolMergeByModule) {
  using logformat::Frame;
  using Type = logformat::StackSample::Type;
  TraceBuilder trace;
  const auto call = [&](uint32_t caller_distance, const Frame& frame) {
    return StackId{trace.log().add(logformat::StackNode{caller_distance, FrameId{trace.log().add(frame)}}) + 1};
  };
  call(1, {.address = 0x10});
  const StackId first = call(1, {.address = 0x21}), second = call(2, {.address = 0x22});
  const StackId in_kernel = call(1, {.type = Frame::Type::kernel});
  for (const StackId stack : {first, second, in_kernel}) {
    for (const Type type : {Type::cpu, Type::fault}) {
      trace.log().add(logformat::StackSample{.type = type, .stack = stack, .weight = 1});
    }
  }
  trace.finish();
  EXPECT_EQ(exported(trace, {"-f", "folded", "-m", "cpu"}),
            "program+0x10;[program] 2\nprogram+0x10;[program];[kernel] 1\n");
  EXPECT_THAT(exported(trace, {"-f", "folded", "-m", "faults"}), HasSubstr("program+0x10;program+0x21 1\n"));
}

TEST(Export, TotalsGetARateAndNumbersStayValidJson) {
  TraceBuilder trace;
  trace.log().add(logformat::Series{.name = "page-faults", .source = "perf", .cumulative = true});
  trace.log().add(logformat::SeriesPoint{0, 1'000'000'000, 100});
  trace.log().add(logformat::SeriesPoint{0, 1'200'000'000, std::nan("")});
  trace.log().add(logformat::SeriesPoint{0, 1'500'000'000, 400});
  trace.finish();
  const std::string json = exported(trace, {"-f", "perfetto"});
  EXPECT_THAT(json, HasSubstr(R"("perf page-faults rate","pid":0,"tid":0,"ts":1000000.0,"args":{"/s":600})"));
  EXPECT_THAT(json, Not(HasSubstr("nan")));
}

TEST(FlameGraph, ShowsGrowthInRedAndVanishedStacksInBlue) {
  TraceBuilder builder;
  const StackId grown = builder.stack({"grown", "main"}), gone = builder.stack({"gone", "main"});
  const Trace trace(builder.finish());
  const FlameFrames frames(trace.stacks(), Metric::calls);
  FlameGraph graph;
  graph.add(Profile::of(Metric::calls, {{grown, 30}}), frames);
  graph.add_baseline(Profile::of(Metric::calls, {{gone, 10}}), frames);
  Sink out(builder.folder() + "/graph.svg");
  graph.write_svg(out, {.metric = Metric::calls});
  out.flush();
  const std::string svg = read_file(builder.folder() + "/graph.svg").value_or("");
  EXPECT_THAT(svg, HasSubstr("main (30 calls, was 10 calls, +20 calls)"));
  EXPECT_THAT(svg, HasSubstr(R"svg(width="75.0000%" height="17" fill="rgb(255,100,100)")svg"));
  EXPECT_THAT(svg, HasSubstr(R"svg(width="25.0000%" height="17" fill="rgb(100,120,255)")svg"));
}

}  // namespace
}  // namespace mprofiler::analyzer
