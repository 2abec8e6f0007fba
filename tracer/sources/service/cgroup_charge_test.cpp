#include "tracer/sources/service/cgroup_charge.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "logformat/support/file.h"
#include "tracer/os/cgroup.h"

namespace mprofiler::tracer {
namespace {

TEST(MemoryCgroup, IsFoundInBothVersionsAndInAContainer) {
  const std::string unified = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
  const std::string legacy = "31 24 0:27 /docker/ab /mnt/memory rw - cgroup cgroup rw,memory\n";
  EXPECT_EQ(memory_cgroup_folder("0::/system.slice/a.service\n", unified), "/sys/fs/cgroup/system.slice/a.service");
  EXPECT_EQ(memory_cgroup_folder("4:memory:/docker/ab/c\n0::/\n", unified + legacy), "/mnt/memory/c");
  EXPECT_EQ(memory_cgroup_folder("4:memory:/docker/abc\n0::/\n", unified + legacy), "");
}

class CgroupFolder : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(group); }
  void TearDown() override { std::filesystem::remove_all(parent); }

  const std::string parent = testing::TempDir() + "cgroup-" + std::to_string(getpid()), group = parent + "/service";
};

TEST_F(CgroupFolder, TheSecondVersionTakesTheLowestLimitAbove) {
  write_file(parent + "/memory.max", "5000\n");
  write_file(group + "/memory.max", "max\n");
  write_file(group + "/memory.current", "1000\n");
  write_file(group + "/memory.stat", "anon 400\nfile 500\nkernel 90\nslab 50\nsock 10\nshmem 200\nfile_mapped 70\n");
  const logformat::CgroupCharge charge = read_cgroup_charge(group).value();
  EXPECT_EQ(std::tuple(charge.charge, charge.limit, charge.anon, charge.shared, charge.files, charge.kernel),
            std::tuple(1000, 5000, 400, 200, 300, 100));
}

TEST_F(CgroupFolder, TheFirstVersionWritesAHugeNumberForNoLimit) {
  write_file(group + "/memory.usage_in_bytes", "1000\n");
  write_file(group + "/memory.kmem.usage_in_bytes", "100\n");
  write_file(group + "/memory.stat",
             "rss 1\nhierarchical_memory_limit 9223372036854771712\ntotal_cache 500\ntotal_rss 400\ntotal_shmem 200\n");
  const logformat::CgroupCharge charge = read_cgroup_charge(group).value();
  EXPECT_EQ(std::tuple(charge.charge, charge.limit, charge.anon, charge.shared, charge.files, charge.kernel),
            std::tuple(1000, 0, 400, 200, 300, 100));
}

TEST_F(CgroupFolder, TheRootHasNoCharge) {
  write_file(group + "/memory.stat", "anon 400\n");
  EXPECT_FALSE(read_cgroup_charge(group));
}

}  // namespace
}  // namespace mprofiler::tracer
