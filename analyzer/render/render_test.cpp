#include <gmock/gmock.h>

#include "analyzer/render/event_text.h"
#include "analyzer/render/figure_output.h"
#include "analyzer/render/table.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

TEST(Table, AlignsByCharactersAndEndsLinesWithoutBlanks) {
  Table table{"lr"};
  table.add({"µs", "1"});
  table.add({"long", "100"});
  table.add({"x"});
  EXPECT_EQ(table.text(), "  µs      1\n  long  100\n  x\n");
}

TEST(Table, AParagraphKeepsASizeWithItsUnit) {
  const std::string start(92, 'a');
  EXPECT_EQ(wrap_paragraph(start + " 1.5 MiB b", 2), "  " + start + "\n  1.5 MiB b\n");
}

std::string written_document(bool is_compact) {
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; }, is_compact);
  json.open({{"a\"", "x y\xff"}}).key("none").open(Json::array()).close().key("rows").open(Json::array());
  json.add({{"n", json_number(2)}}).add(json_number(0.5)).close().close();
  return text;
}

TEST(JsonWriter, WritesALineForEachValueOrOneInAll) {
  EXPECT_EQ(written_document(false),
            "{\n  \"a\\\"\": \"x y\ufffd\",\n  \"none\": [],\n  \"rows\": [\n    {\"n\":2},\n    0.5\n  ]\n}\n");
  EXPECT_EQ(written_document(true), "{\"a\\\"\":\"x y\ufffd\",\"none\":[],\"rows\":[{\"n\":2},0.5]}\n");
}

TEST(FigureOutput, DifferentValuesNeverReadAlike) {
  EXPECT_THAT(format_apart(Unit::bytes, 1 << 20, (1 << 20) + 1), testing::Pair("1,048,576 B", "1,048,577 B"));
  EXPECT_EQ(format_change(Unit::bytes, 3072, 1024), "-2.0 KiB");
  EXPECT_EQ(format_relative_change(100, 112), "+12%");
  EXPECT_EQ(format_relative_change(100, 2000), "x20");
  EXPECT_EQ(format_relative_change(0, 1), "new");
  EXPECT_EQ(format_relative_change(1e6, 1), "-99.9%");
  EXPECT_EQ(format_relative_change(5, 0), "-100%");
}

TEST(Sink, LeavesAnOlderFileUntilSomethingIsWritten) {
  const TraceBuilder trace;
  const std::string path = trace.folder() + "/out";
  print("old", path);
  Sink(path).flush();
  EXPECT_EQ(read_file(path), "old");
  EXPECT_THROW(print("new", path + "/below"), Error);
  EXPECT_THROW(make_folder(path), Error);
}

TEST(EventJson, AReusedRowKeepsNothingOfTheEventBefore) {
  TraceBuilder trace;
  const StackId stack = trace.stack({"leaf", "main"});
  const Analysis analysis(trace.finish());
  Json row;
  fill_event_json(row, 1, {.address = 64, .size = 9, .stack = stack, .call = Call::malloc}, analysis, 5);
  EXPECT_EQ(row["size"], 9);
  EXPECT_EQ(row["function"], "leaf");
  EXPECT_EQ(row["stack"][1]["function"], "main");
  fill_event_json(row, 2, {.address = 8192, .size = 4096, .kind = EventKind::brk}, analysis, 5);
  EXPECT_EQ(json_line(row), R"({"index":2,"time":0,"pid":100,"tid":100,"kind":"brk","address":8192,"old_break":4096})");
}

}  // namespace
}  // namespace mprofiler::analyzer
