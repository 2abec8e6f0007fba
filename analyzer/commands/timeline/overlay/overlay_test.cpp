#include "analyzer/commands/timeline/overlay/overlay.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "logformat/support/error.h"

namespace mprofiler::analyzer {
namespace {

using testing::HasSubstr;
using OverlayRows = std::vector<std::pair<double, double>>;

// Ten seconds from 2025-03-04 13:00:00 UTC, 5000 s after the boot.
OverlayOptions march_recording() {
  return {.recording = {1'741'093'200'000'000'000, 5'000'000'000'000, 10'000'000'000}};
}

// Milliseconds and values of the last column.
OverlayRows overlay_rows(std::string_view text, const OverlayOptions& options = march_recording()) {
  const Overlay overlay = read_overlay(text, options);
  OverlayRows rows;
  for (const LanePoint& point : overlay.lanes.back().points)
    rows.emplace_back(std::round(point.time / 1e6), point.value);
  return rows;
}

std::string overlay_error(std::string_view text) {
  try {
    read_overlay(text, march_recording());
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Overlay, TheSameTableInEverySpelling) {
  for (const std::string_view text : {
           "time,latency\n1.5,20.25\n2,1234.5\n",
           "1.5 20.25\n  2\t1234.5",
           "\xef\xbb\xbfsep=;\r\nBenchmark 7;\r\n;\r\nZeit (s);Latenz\r\n1,5;20,25\r\n2;1.234,5\r\nSumme;1.254,75\r\n",
           "# run of 2025-03-04\n# t\tp99\n2\t1\u00a0234.5\n1.5\t20.25\n",
           "\"time_ms\",\"p99\"\r\"1,500\",\"20.25\"\r\"2,000\",\"1,234.5\"\r",
           "| time | p99 |\n|---|---|\n| 1500ms | 20.25 |\n| 2 s | 1.2345e3 |\n",
           "time,p99\nus,ms\n1500000,20.25\n2000000,1234.5\n",
           ",ts,99\n0,1741093201.5,20.25\n1,1741093202,1234.5\n",
           "timeStamp,label,elapsed\n1741093201500,\"GET /a,b\",20.25\n1741093202000,GET,1234.5\n",
           "t,v\n1741093201500000000,20.25\n1741093202000000000,1234.5\n",
           "t,v\n5001.5,20.25\n5002,1234.5\n",
           "v,when,w\n1,2025-03-04T13:00:01.500Z,20.25\n1,2025-03-04T14:00:02+01:00,1234.5\n",
           "date,time,v\n03/04/2025,1:00:01.5 PM,20.25\n03/04/2025,1:00:02 PM,1234.5\n",
           "Datum;Wert\n04.03.25 13:00:01,5;20,25\n04.03.25 13:00:02;1234,5\n",
           "Tue Mar  4 13:00:01.5 UTC 2025,20.25\nTue Mar  4 13:00:02 UTC 2025,1234.5\n",
           "13:00:01.5,20.25\n13:00:02,1234.5\n",
           "00:01.5,20.25\n00:02.0,1234.5\n",
           "45720.541684028,20.25\n45720.541689815,1234.5\n",
           "t,note,v\n1.5,\"two\nlines, \"\"quoted\"\"\",=\"20.25\"\n2,5\" disk,1'234.5\n",
           "t;v\n4-Mar-25 14:00:01.5 GMT+1;20.25\n20250304T08:00:02-0500;1 234.5\n",
           "t,v\n1,oops\n1.5,20.25\n1.7,NA\n2,1234.5\n",
       }) {
    SCOPED_TRACE(text);
    ASSERT_EQ(overlay_error(text), "no error");
    EXPECT_EQ(overlay_rows(text), (OverlayRows{{1500, 20.25}, {2000, 1234.5}}));
  }
}

TEST(Overlay, ReadsUtf16AndWindowsText) {
  std::string wide = "\xff\xfe";
  for (const char letter : std::string_view("t\tdur\xe9\x65\r\n1\t2\r\n3\t4\r\n")) wide += {letter, '\0'};
  EXPECT_EQ(read_overlay(wide, march_recording()).lanes[0].name, "durée");
  EXPECT_EQ(read_overlay("t,dur\xe9\x65\n1,2\n3,4", march_recording()).lanes[0].name, "durée");
}

TEST(Overlay, KeepsQuotesInNames) {
  const Overlay overlay = read_overlay("t,\"\",\"a, \"\"b\"\"\"\n1,2,5\n3,4,9", march_recording());
  EXPECT_EQ(overlay.lanes.at(1).name, "a, \"b\"");
  EXPECT_EQ(overlay.lanes.at(0).name, "column 2");
}

TEST(Overlay, TellsNumbersFromTextThatLooksLikeThem) {
  for (const auto& [cell, value] :
       {std::pair("12,34,567.5", 1234567.5L), {"(1,5)", -1.5L}, {"−2e3", -2000}, {"5.", 5}}) {
    const NumberCell number = parse_number_cell(cell).value();
    EXPECT_EQ(number.with_point ? number.with_point : number.with_comma, value) << cell;
  }
  for (const char* cell : {"10.0.0.1", "1 2", "--1", "nan", "1e999", "3 m2", "1,23,4"}) {
    EXPECT_FALSE(parse_number_cell(cell)) << cell;
  }
  EXPECT_EQ(parse_clock_cell("75:01.5", 0).value().seconds, 4501.5);
  EXPECT_EQ(parse_clock_cell("12:30 AM", 0).value().seconds, 1800);
  EXPECT_FALSE(parse_clock_cell("2025-02-30", 0));
}

TEST(Overlay, UnitsInCellsAreConverted) {
  EXPECT_EQ(overlay_rows("t,v\n1,950us\n2,1.5ms"), (OverlayRows{{1000, 950e3}, {2000, 1.5e6}}));
}

TEST(Overlay, WhatIsAmbiguousNamesTheOption) {
  EXPECT_THAT(overlay_error("t;v\n1;987\n2;1.234"), HasSubstr("line 3: '1.234' can be read in two ways"));
  EXPECT_THAT(overlay_error("t,v\n0,1\n9000,2"), HasSubstr("--time-unit"));
  EXPECT_THAT(overlay_error("t,v\n1741096801,1\n1741096802,2"), HasSubstr("59.9 min after the recording"));
  EXPECT_THAT(overlay_error("t,v\n1,5,20,25\n2,0,30,5"), HasSubstr("put ; between cells"));
  EXPECT_THAT(overlay_error("t,v\n1,5ms\n2,7"), HasSubstr("line 3"));
  EXPECT_THAT(overlay_error("a,b\n1,5\n3,2\n2,6\n4,1\n1,7"), HasSubstr("--time-column"));
}

TEST(Overlay, OptionsSettleIt) {
  OverlayOptions options = march_recording();
  options.decimal = ',';
  options.time_unit = 1e6;
  options.start = 2e9;
  options.shift = -1e6;
  EXPECT_EQ(overlay_rows("t;v\n1;987\n2;1.234", options), (OverlayRows{{2000, 987}, {2001, 1234}}));
  EXPECT_EQ(overlay_rows("1999-01-01 10:00:00;1\n1999-01-01 10:00:01;2", options), (OverlayRows{{1999, 1}, {2999, 2}}));
}

TEST(Overlay, SaysWhatItLeftOut) {
  const Overlay overlay = read_overlay("t,v\n1,about 3\n2,4\nlate,5\n3,6", march_recording());
  EXPECT_EQ(overlay.lanes[0].name, "v");
  EXPECT_THAT(overlay.remarks,
              testing::ElementsAre(HasSubstr("3 rows"), HasSubstr("line 4: 'late'"), HasSubstr("line 2: 'about 3'")));
}

TEST(Overlay, AnyTextGivesPointsOrAnError) {
  EXPECT_TRUE(rc::check([] {
    const auto piece =
        rc::gen::elementOf(std::vector<std::string>{"1,2\n", "3", "0.5", ",", ";", "\n", " ", "\"", "#", ":", "-", "e",
                                                    "(", ")", "t", "ms", "2025-03-04", "13:00", "\xff"});
    std::string text;
    for (const std::string& part : *rc::gen::container<std::vector<std::string>>(piece)) text += part;
    if (overlay_error(text) == "no error") RC_ASSERT(!overlay_rows(text).empty());
  }));
}

}  // namespace
}  // namespace mprofiler::analyzer
