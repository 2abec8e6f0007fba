#include <gtest/gtest.h>

#include <map>

#include "tracer/sources/probes/probe_kinds.h"
#include "tracer/sources/probes/probe_runner.h"

namespace mprofiler::tracer {
namespace {

using PrintedValues = std::map<std::string, double>;

PrintedValues printed_values(std::string_view text) {
  PrintedValues values;
  for (const Reading& reading : parse_printed_numbers(text)) values[reading.column.name] = reading.value.value_or(-1);
  return values;
}

TEST(PrintedNumbers, AsCommandsPrintThem) {
  EXPECT_EQ(printed_values("42\n"), (PrintedValues{{"value", 42}}));
  EXPECT_EQ(printed_values("0.5 -2 1e3"), (PrintedValues{{"value", 0.5}, {"value2", -2}, {"value3", 1000}}));
  EXPECT_EQ(printed_values("# Memory\r\nused_memory:1024\r\nversion:7.0.15\r\n"),
            (PrintedValues{{"used_memory", 1024}}));
  EXPECT_EQ(printed_values("VmRSS:\t  12 kB\nopen files = 3\nwait 2ms"),
            (PrintedValues{{"VmRSS", 12288}, {"open files", 3}, {"wait", 2e6}}));
  EXPECT_EQ(printed_values("hits=1 misses=2 state=ok"), (PrintedValues{{"hits", 1}, {"misses", 2}}));
  EXPECT_EQ(printed_values("17 /var/log/app.log"), (PrintedValues{{"/var/log/app.log", 17}}));
  EXPECT_EQ(printed_values("nothing here\nnan\nload 1,5"), PrintedValues());
}

TEST(PrintedNumbers, PrometheusTotalsAreRunningTotals) {
  const std::vector<Reading> readings = parse_printed_numbers("requests_total{code=\"200\",m=\"a\"} 9\nqueue 1");
  ASSERT_EQ(readings.size(), 2);
  EXPECT_EQ(readings[0].column.kind, Column::Kind::total);
  EXPECT_EQ(readings[0].value, 9);
  EXPECT_EQ(readings[1].column.kind, Column::Kind::level);
}

TEST(NextTick, FallsOnMultiplesAndSkipsWhatWasMissed) {
  EXPECT_EQ(next_tick(3, 100, 0), 100);
  EXPECT_EQ(next_tick(100, 100, 0), 200);
  EXPECT_EQ(next_tick(451, 100, 1), 500);
  EXPECT_EQ(next_tick(150, 100, 50), 700);
}

}  // namespace
}  // namespace mprofiler::tracer
