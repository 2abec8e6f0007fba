#include "tracer/symbols/perf_map.h"

#include <gmock/gmock.h>

namespace mprofiler::tracer {
namespace {

using testing::ElementsAre;

TEST(PerfMap, AnAddressHasTheNameOfItsTime) {
  const std::string first = "1000 100 old\n",
                    map = first + "0x1080 0x10 void New.run(int)\r\nnonsense\n2000 10 cut sho";
  const GeneratedAddress addresses[] = {
      {.address = 0xfff, .map_bytes = map.size()},  {.address = 0x1080, .map_bytes = first.size()},
      {.address = 0x1081, .map_bytes = map.size()}, {.address = 0x1090},
      {.address = 0x1100, .map_bytes = map.size()}, {.address = 0x2000, .map_bytes = map.size()}};
  EXPECT_THAT(names_in_perf_map(map, addresses), ElementsAre("", "old", "void New.run(int)", "old", "", ""));
}

TEST(PerfMap, NamesOfV8AreTakenApart) {
  const auto parts = [](std::string_view name) {
    const logformat::SourceLocation location = location_of_generated(name);
    return location.function + '|' + location.file;
  };
  EXPECT_EQ(parts("JS:*handle /srv/my app/main.js:12:17"), "handle|/srv/my app/main.js");
  EXPECT_EQ(parts("LazyCompile:~ node:internal/timers:40"), "anonymous@40|node:internal/timers");
  EXPECT_EQ(parts("Builtin:ArrayMap"), "Builtin:ArrayMap|");
}

}  // namespace
}  // namespace mprofiler::tracer
