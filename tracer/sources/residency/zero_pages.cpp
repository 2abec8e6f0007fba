#include "tracer/sources/residency/zero_pages.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <cerrno>
#include <functional>

#include "logformat/support/page_size.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_memory.h"

namespace mprofiler::tracer {
namespace {

constexpr size_t kPagesAtOnce = 256;
using PageBits = std::bitset<kPagesAtOnce>;

// Asked for the NUMA node of each page, the kernel refuses just the zero page. Nothing is moved. Containers usually
// forbid the call.
std::optional<PageBits> zero_pages_by_node(pid_t id, uint64_t start, size_t count) {
  std::array<uint64_t, kPagesAtOnce> addresses{};
  std::array<int, kPagesAtOnce> nodes{};
  for (size_t page = 0; page < count; ++page) addresses[page] = start + page * page_size();
  if (syscall(SYS_move_pages, id, count, addresses.data(), nullptr, nodes.data(), 0) != 0) return std::nullopt;
  PageBits zero;
  for (size_t page = 0; page < count; ++page) zero[page] = nodes[page] == -EFAULT;
  return zero;
}

// A shared page can hold only zeros too, so no more are taken than the kernel's total leaves over. Reading through
// /proc/PID/mem, unlike process_vm_readv, does not make the kernel copy a shared page.
PageBits zero_pages_by_content(const ProcessMemory& memory, uint64_t start, size_t count, uint64_t& pages_left) {
  PageBits zero;
  if (pages_left == 0) return zero;
  const std::string bytes = memory.read_bytes(start, count * page_size());
  for (size_t page = 0; page < count && pages_left != 0; ++page) {
    const std::string_view content =
        std::string_view(bytes).substr(std::min(page * page_size(), bytes.size()), page_size());
    zero[page] = content.find_first_not_of('\0') == content.npos;
    pages_left -= zero[page] ? 1 : 0;
  }
  return zero;
}

void remove_pages(std::vector<PageRange>& ranges, const std::function<PageBits(uint64_t, size_t)>& find_zero) {
  std::vector<PageRange> kept;
  for (const PageRange& range : ranges) {
    if (!range.is_shared) append_range(kept, range);
    for (uint64_t start = range.start; range.is_shared && start < range.end; start += kPagesAtOnce * page_size()) {
      const size_t count = std::min(kPagesAtOnce, (range.end - start) / page_size());
      const PageBits zero = find_zero(start, count);
      for (size_t page = 0; page < count; ++page) {
        if (!zero[page]) append_range(kept, {start + page * page_size(), start + (page + 1) * page_size()});
      }
    }
  }
  ranges = std::move(kept);
}

}  // namespace

void remove_zero_pages(pid_t id, const std::string& rollup, std::vector<std::vector<PageRange>>& mappings) {
  const uint64_t anonymous = keyed_number(rollup, "Anonymous").value_or(0);
  // A page that really is shared takes something off the process's proportional share.
  if (keyed_number(rollup, "Pss_Anon") == anonymous) {
    for (std::vector<PageRange>& ranges : mappings) std::erase_if(ranges, std::mem_fn(&PageRange::is_shared));
    return;
  }
  uint64_t listed = 0;
  for (const std::vector<PageRange>& ranges : mappings) {
    for (const PageRange& range : ranges) listed += range.end - range.start;
  }
  uint64_t pages_left = (listed - std::min(listed, anonymous)) / page_size();
  std::optional<ProcessMemory> memory;
  const auto find_zero = [&](uint64_t start, size_t count) {
    if (const auto zero = memory ? std::nullopt : zero_pages_by_node(id, start, count)) return *zero;
    return zero_pages_by_content(memory ? *memory : memory.emplace(id), start, count, pages_left);
  };
  for (std::vector<PageRange>& ranges : mappings) remove_pages(ranges, find_zero);
}

}  // namespace mprofiler::tracer
