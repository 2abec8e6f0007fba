#include "tracer/sources/service/cgroup_charge.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>

#include "logformat/support/file.h"

namespace mprofiler::tracer {
namespace {

// Empty for a file that is missing, or that says "max".
std::optional<uint64_t> number_in_file(const std::string& path) {
  uint64_t number = 0;
  return std::istringstream(read_file(path).value_or("")) >> number ? std::optional(number) : std::nullopt;
}

std::map<std::string, uint64_t> statistics_in(const std::string& folder) {
  std::map<std::string, uint64_t> statistics;
  std::istringstream lines(read_file(folder + "/memory.stat").value_or(""));
  for (std::string name; lines >> name;) lines >> statistics[name];
  return statistics;
}

uint64_t lowest_limit(std::filesystem::path folder) {
  uint64_t lowest = 0;
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const auto limit = number_in_file(folder / "memory.max");
    if (limit && (lowest == 0 || *limit < lowest)) lowest = *limit;
  }
  return lowest;
}

}  // namespace

std::optional<logformat::CgroupCharge> read_cgroup_charge(const std::string& folder) {
  std::map<std::string, uint64_t> statistics = statistics_in(folder);
  logformat::CgroupCharge group{.path = folder};
  uint64_t cache = 0;
  if (const auto charge = number_in_file(folder + "/memory.current")) {
    group.charge = *charge;
    group.limit = lowest_limit(folder);
    group.anon = statistics["anon"];
    group.shared = statistics["shmem"];
    cache = statistics["file"];
    // Kernels before 5.18 give only the parts.
    const uint64_t parts = statistics["slab"] + statistics["kernel_stack"] + statistics["pagetables"];
    group.kernel = std::max(statistics["kernel"], parts) + statistics["sock"];
  } else if (const auto usage = number_in_file(folder + "/memory.usage_in_bytes")) {
    // The first version writes a number near 2^63 for no limit.
    constexpr uint64_t kNoLimit = 1ULL << 62;
    group.charge = *usage;
    group.limit = statistics["hierarchical_memory_limit"] < kNoLimit ? statistics["hierarchical_memory_limit"] : 0;
    group.anon = statistics["total_rss"];
    group.shared = statistics["total_shmem"];
    cache = statistics["total_cache"];
    group.kernel = number_in_file(folder + "/memory.kmem.usage_in_bytes").value_or(0);
  } else {
    return std::nullopt;
  }
  group.files = cache - std::min(cache, group.shared);
  return group;
}

}  // namespace mprofiler::tracer
