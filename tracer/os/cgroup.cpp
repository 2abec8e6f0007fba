#include "tracer/os/cgroup.h"

#include <sstream>

#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {
namespace {

bool lists_memory(const std::string& names) { return (',' + names + ',').find(",memory,") != std::string::npos; }

}  // namespace

std::string memory_cgroup_folder(const std::string& membership, const std::string& mounts) {
  // "4:memory:/path" in the first version, which wins where both are mounted, and "0::/path" in the second.
  std::string group;
  bool is_legacy = false;
  std::istringstream lines(membership);
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (lists_memory(controllers) || (controllers.empty() && !is_legacy)) group = path;
    is_legacy |= lists_memory(controllers);
  }
  for (const Mount& mount : parse_mounts(mounts)) {
    const std::string root = mount.root == "/" ? "" : mount.root;
    const bool matches = is_legacy ? mount.type == "cgroup" && lists_memory(mount.options) : mount.type == "cgroup2";
    if (matches && !group.empty() && (group + '/').starts_with(root + '/')) {
      return mount.mount_point + group.substr(root.size());
    }
  }
  return "";
}

}  // namespace mprofiler::tracer
