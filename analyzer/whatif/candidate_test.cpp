#include "analyzer/whatif/candidate.h"

#include <gmock/gmock.h>

#include "analyzer/allocators/known_allocators.h"
#include "logformat/support/error.h"

namespace mprofiler::analyzer::whatif {
namespace {

using testing::ElementsAre;

Environment environment_of(const std::string& text, const Environment& recorded = {}) {
  return Candidate::parse(text).environment(recorded);
}

TEST(Candidate, SpellsSettingsAsEachAllocatorWants) {
  EXPECT_EQ(environment_of("glibc:mmap_threshold=128K,arena_max=2"),
            (Environment{{"GLIBC_TUNABLES", "glibc.malloc.arena_max=2:glibc.malloc.mmap_threshold=131072"}}));
  EXPECT_EQ(environment_of("jemalloc:narenas=1,tcache=false"),
            (Environment{{"MALLOC_CONF", "narenas:1,tcache:false"}}));
  EXPECT_EQ(environment_of("mimalloc:decommit_delay=0"), (Environment{{"MIMALLOC_DECOMMIT_DELAY", "0"}}));
  EXPECT_EQ(environment_of("tcmalloc:release_rate=10"), (Environment{{"TCMALLOC_RELEASE_RATE", "10"}}));
  EXPECT_EQ(environment_of("./libmine.so:CONF=a:1,b:2,other=3"), (Environment{{"CONF", "a:1,b:2"}, {"other", "3"}}));
}

TEST(Candidate, WinsOverTheRecordedSettings) {
  const Environment recorded{{"arena_max", "4"}, {"top_pad", "0"}};
  EXPECT_EQ(environment_of("glibc:arena_max=1", recorded),
            (Environment{{"GLIBC_TUNABLES", "glibc.malloc.arena_max=1:glibc.malloc.top_pad=0"}}));
  EXPECT_EQ(environment_of("glibc:MALLOC_ARENA_MAX=1", recorded),
            (Environment{{"GLIBC_TUNABLES", "glibc.malloc.top_pad=0"}, {"MALLOC_ARENA_MAX", "1"}}));
}

TEST(Candidate, TakesSitesWithCommasAndColons) {
  EXPECT_THAT(Candidate::parse("glibc:pool=a::f(int, char),pool=b.c:12").pools,
              ElementsAre("a::f(int, char)", "b.c:12"));
}

TEST(Candidate, RejectsWhatWouldBeIgnored) {
  for (const char* text : {"", "Glibc", "glibc:arena_max", "glibc:arena_max=", "glibc:arena_max=many", "glibc:=1",
                           "glibc:tcache_count=65536", "glibc:malloc_trim=0", "jemalloc:malloc_trim=1s",
                           "glibc:LD_PRELOAD=a.so", "/a b/c.so"}) {
    EXPECT_THROW(Candidate::parse(text), Error) << text;
  }
}

TEST(RecordedSettings, KeepOnlyPlainTunables) {
  const std::vector<logformat::KeyValue> variables = {
      {"GLIBC_TUNABLES", "glibc.rtld.nns=2:glibc.malloc.arena_max=2:glibc.malloc.top_pad=0x1000:glibc.malloc.check=3"},
      {"MALLOC_ARENA_MAX", "8"},
      {"MALLOC_TRIM_THRESHOLD_", "1:glibc.malloc.check=3"},
      {"MALLOC_TRACE", "/tmp/file"},
      {"MALLOC_CONF", "narenas:2,prof:true,prof_prefix:1,thp:/tmp/file,dirty_decay_ms:-1"},
      {"TCMALLOC_RELEASE_RATE", "2.5"},
      {"TCMALLOC_MEMFS_MALLOC_PATH", "1"},
      {"LD_PRELOAD", "1"}};
  EXPECT_EQ(allocator_named("glibc").recorded_settings(variables).kept,
            (Environment{{"arena_max", "2"}, {"top_pad", "0x1000"}}));
  EXPECT_EQ(allocator_named("jemalloc").recorded_settings(variables).kept,
            (Environment{{"dirty_decay_ms", "-1"}, {"narenas", "2"}}));
  EXPECT_THAT(allocator_named("jemalloc").recorded_settings(variables).dropped,
              ElementsAre("prof", "prof_prefix", "thp"));
  EXPECT_EQ(allocator_named("tcmalloc").recorded_settings(variables).kept, (Environment{{"release_rate", "2.5"}}));
  EXPECT_EQ(allocator_named("other").recorded_settings(variables).kept, Environment{});
}

}  // namespace
}  // namespace mprofiler::analyzer::whatif
