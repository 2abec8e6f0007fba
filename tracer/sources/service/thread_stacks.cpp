#include "tracer/sources/service/thread_stacks.h"

#include <algorithm>
#include <set>

#include "logformat/support/page_size.h"
#include "tracer/arch/descriptor_search.h"
#include "tracer/os/process_tree.h"
#include "tracer/os/resident_pages.h"

namespace mprofiler::tracer {

ThreadStacks find_thread_stacks(pid_t pid, const std::vector<SmapsEntry>& mappings, const Descriptor& pagemap,
                                const ProcessMemory& memory) {
  ThreadStacks stacks;
  std::set<uint64_t> running;
  bool knows_all_running = true;
  for (const pid_t tid : thread_ids_of(pid)) {
    const auto inside = address_in_descriptor(tid);
    knows_all_running &= inside || !is_alive(tid);
    // A thread that has only just started has yet to tell the kernel.
    if (inside.value_or(0) == 0) continue;
    // A descriptor that is not at the very top can reach into the next page.
    const uint64_t descriptor = kStorageFollowsDescriptor ? descriptor_around(memory, *inside) : *inside;
    running.insert(descriptor);
    if (tid != pid && descriptor != 0) stacks.running.push_back(descriptor);
  }
  // Reading a page that is not resident would bring it in.
  const auto is_resident = [&](uint64_t address) {
    const PageState state = read_page_states(pagemap, page_floor(address), 1).front();
    return state == PageState::own || state == PageState::shared;
  };
  for (const SmapsEntry& mapping : mappings) {
    const MapsLine& line = mapping.line;
    const auto below_end = std::make_reverse_iterator(running.lower_bound(line.end));
    const bool is_of_running =
        below_end != running.rend() && *below_end >= std::max(line.start, line.end - kDeepestDescriptor);
    if (line.inode != 0 || mapping.anonymous == 0 || is_of_running) continue;
    if (const uint64_t descriptor = descriptor_at_top(memory, {line.start, line.end}, is_resident)) {
      (knows_all_running ? stacks.ended : stacks.running).push_back(descriptor);
    }
  }
  std::ranges::sort(stacks.running);
  return stacks;
}

}  // namespace mprofiler::tracer
