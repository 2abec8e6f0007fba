#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logformat/support/error.h"
#include "logformat/support/file.h"
#include "tracer/sources/probes/counter_names.h"
#include "tracer/sources/probes/scaled_count.h"

namespace mprofiler::tracer {
namespace {

TEST(ScaledCount, ScalesEachStretchByItsOwnShare) {
  ScaledCount count;
  count.update({100, 1000, 1000});
  EXPECT_EQ(count.total(), 100);
  count.update({600, 2000, 1250});
  EXPECT_EQ(count.total(), 100 + 4 * 500);
}

TEST(ScaledCount, AStretchWithoutTheCounterJoinsTheNext) {
  ScaledCount count;
  count.update({0, 1000, 0});
  EXPECT_EQ(count.running(), 0);
  count.update({50, 2000, 500});
  EXPECT_EQ(count.total(), 200);
  count.update({50, 3000, 500});
  EXPECT_EQ(count.total(), 200);
  EXPECT_EQ(count.final_total(), 300);
}

TEST(ScaledCount, RecoversASteadyRateUnderAnySchedule) {
  EXPECT_TRUE(rc::check([](const std::vector<std::pair<uint16_t, uint16_t>>& on_and_off) {
    constexpr uint64_t kRate = 7;
    RawCount raw{kRate, 1, 1};
    ScaledCount count;
    count.update(raw);
    for (const auto& [on, off] : on_and_off) {
      raw = {raw.value + kRate * on, raw.enabled + on + off, raw.running + on};
      const double before = count.total();
      count.update(raw);
      RC_ASSERT(count.total() >= before);
    }
    RC_ASSERT(std::abs(count.final_total() / static_cast<double>(kRate * raw.enabled) - 1) < 1e-9);
  }));
}

std::pair<uint32_t, uint64_t> code_of_counter(const CounterSpec& spec) {
  return {spec.parts.at(0).attributes.type, spec.parts.at(0).attributes.config};
}

// The codes are those that `perf stat -vv` shows.
TEST(CounterNames, GenericAndRawEvents) {
  using Code = std::pair<uint32_t, uint64_t>;
  EXPECT_EQ(code_of_counter(parse_counter("instructions")), Code(0, 1));
  EXPECT_EQ(code_of_counter(parse_counter("cs")), Code(1, 3));
  EXPECT_EQ(code_of_counter(parse_counter("dTLB-load-misses")), Code(3, 0x10003));
  EXPECT_EQ(code_of_counter(parse_counter("LLC-stores")), Code(3, 0x102));
  EXPECT_EQ(code_of_counter(parse_counter("r01c2:u")), Code(4, 0x1c2));
  EXPECT_TRUE(parse_counter("cycles:u").parts[0].attributes.exclude_kernel);
  EXPECT_TRUE(parse_counter("cycles:k").parts[0].attributes.exclude_user);
  EXPECT_NE(parse_counter("context-switches:u").unavailable, "");
  for (const char* name : {"", "cycels", "cpu/event=1", "cpu//", "cpu/event=1/x"}) {
    EXPECT_THROW(parse_counter(name), Error) << name;
  }
}

TEST(CounterNames, ListsSplitOutsideSlashes) {
  EXPECT_EQ(split_counter_list("a, cpu/event=1,umask=2/u,b"),
            (std::vector<std::string>{"a", "cpu/event=1,umask=2/u", "b"}));
}

class CounterSysfs : public testing::Test {
 protected:
  void add(const std::string& path, const std::string& text) {
    const std::string full = root_ + '/' + path;
    for (size_t slash = root_.size(); slash != std::string::npos; slash = full.find('/', slash + 1)) {
      if (mkdir(full.substr(0, slash).c_str(), 0700) == 0) made_.push_back(full.substr(0, slash));
    }
    write_file(made_.emplace_back(full), text + '\n');
  }
  void TearDown() override {
    for (auto path = made_.rbegin(); path != made_.rend(); ++path) std::remove(path->c_str());
  }

  std::string root_ = testing::TempDir() + "event_sources" + std::to_string(getpid());
  std::vector<std::string> made_;
};

TEST_F(CounterSysfs, FieldsGoToTheirBits) {
  add("cpu/type", "4");
  add("cpu/format/event", "config:0-7,32-35");
  add("cpu/format/umask", "config:8-15");
  add("cpu/format/edge", "config:18");
  EXPECT_EQ(code_of_counter(parse_counter("cpu/event=0x1d1,umask=32,edge/", root_)).second, 0x1000420d1);
  EXPECT_THROW(parse_counter("cpu/umask=256/", root_), Error);
  EXPECT_NE(parse_counter("cpu/other=1/", root_).unavailable, "");
  EXPECT_NE(parse_counter("uncore_imc/cas_count_read/", root_).unavailable, "");
}

TEST_F(CounterSysfs, MemoryControllersAddUpInBytes) {
  for (const std::string unit : {"uncore_imc_0/", "uncore_imc_1/", "uncore_imc_free_running_0/"}) {
    add(unit + "type", "20");
    add(unit + "cpumask", "0,24");
    add(unit + "format/event", "config:0-7");
    add(unit + "format/umask", "config:8-15");
    add(unit + "events/cas_count_read", "event=0x04,umask=0x0f");
    add(unit + "events/cas_count_read.scale", "6.103515625e-5");
    add(unit + "events/cas_count_read.unit", "MiB");
  }
  const CounterSpec spec = parse_counter("uncore_imc/cas_count_read/", root_);
  ASSERT_EQ(spec.parts.size(), 2);
  EXPECT_EQ(spec.parts[1].attributes.config, 0x0f04);
  EXPECT_EQ(spec.parts[1].cpus, (std::vector{0, 24}));
  EXPECT_EQ(spec.unit, "bytes");
  EXPECT_EQ(spec.scale, 64);
}

}  // namespace
}  // namespace mprofiler::tracer
