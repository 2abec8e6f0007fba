#include "tracer/sources/service/thread_stacks.h"

#include <algorithm>
#include <set>

#include "logformat/support/page_size.h"
#include "tracer/arch/arch.h"
#include "tracer/os/process_tree.h"
#include "tracer/os/resident_pages.h"

namespace mprofiler::tracer {
namespace {

std::optional<uint64_t> descriptor_in(uint64_t page, const Descriptor& pagemap, const ProcessMemory& memory) {
  // Reading a page that is not resident would bring it in.
  const PageState state = read_page_states(pagemap, page, 1).front();
  if (state != PageState::own && state != PageState::shared) return std::nullopt;
  const auto words = memory.read<std::array<uint64_t, kPageSize / sizeof(uint64_t)>>(page);
  for (uint64_t offset = 0; words && offset < kPageSize; offset += kThreadDescriptorAlignment) {
    if (is_thread_descriptor(page + offset, std::span(*words).subspan(offset / sizeof(uint64_t)))) return page + offset;
  }
  return std::nullopt;
}

}  // namespace

ThreadStacks find_thread_stacks(pid_t pid, const std::vector<SmapsEntry>& mappings, const Descriptor& pagemap,
                                const ProcessMemory& memory) {
  ThreadStacks stacks;
  std::set<uint64_t> pages_of_running;
  bool knows_all_running = true;
  for (const pid_t tid : thread_ids_of(pid)) {
    const auto inside = address_in_descriptor(tid);
    knows_all_running &= inside || !is_alive(tid);
    // A thread that has only just started has yet to tell the kernel.
    if (inside.value_or(0) == 0) continue;
    pages_of_running.insert(*inside / kPageSize * kPageSize);
    if (tid != pid) stacks.running.push_back(*inside);
  }
  for (const SmapsEntry& mapping : mappings) {
    const uint64_t top = mapping.line.end - kPageSize;
    if (mapping.line.inode != 0 || mapping.anonymous == 0 || pages_of_running.contains(top)) continue;
    if (const auto descriptor = descriptor_in(top, pagemap, memory)) {
      (knows_all_running ? stacks.ended : stacks.running).push_back(*descriptor);
    }
  }
  std::ranges::sort(stacks.running);
  return stacks;
}

}  // namespace mprofiler::tracer
