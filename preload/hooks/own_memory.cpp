#include "preload/hooks/own_memory.h"

#include <span>

namespace mprofiler::preload {
namespace {

// A run of pages in one word, so that it changes atomically. The zero word is empty.
class PageRun {
 public:
  static constexpr uintptr_t kMostBytes = ((1ULL << 28) - 1) * kSmallestPage;

  PageRun() = default;
  PageRun(uintptr_t start, uintptr_t end) : first_(start / kSmallestPage), count_((end - start) / kSmallestPage) {}

  bool is_empty() const { return count_ == 0; }
  uintptr_t start() const { return uintptr_t{first_} * kSmallestPage; }
  uintptr_t end() const { return start() + uintptr_t{count_} * kSmallestPage; }

 private:
  uint64_t first_ : 36 = 0;
  uint64_t count_ : 28 = 0;
};

// Neighbouring mappings share a run, so few are needed.
constexpr size_t kMostPageRuns = 4096;

constinit std::atomic<PageRun> page_runs[kMostPageRuns];
constinit std::atomic<size_t> used_page_runs = 0;
constinit std::atomic<uint32_t> page_run_splits = 0;
constinit std::atomic<bool> tracks_own_memory = false, has_forgotten_own_memory = false;

std::span<std::atomic<PageRun>> runs_in_use() { return {page_runs, used_page_runs.load()}; }

bool extend_a_run(uintptr_t start, uintptr_t end) {
  for (std::atomic<PageRun>& slot : runs_in_use()) {
    PageRun run = slot.load();
    if (run.is_empty() || run.start() > end || run.end() < start) continue;
    const uintptr_t low = run.start() < start ? run.start() : start, high = run.end() > end ? run.end() : end;
    if (high - low <= PageRun::kMostBytes && slot.compare_exchange_strong(run, {low, high})) return true;
  }
  return false;
}

void add_run(uintptr_t start, uintptr_t end) {
  for (size_t index = 0; index < kMostPageRuns && end - start <= PageRun::kMostBytes; ++index) {
    PageRun run = page_runs[index].load();
    if (!run.is_empty() || !page_runs[index].compare_exchange_strong(run, {start, end})) continue;
    size_t used = used_page_runs.load();
    while (used <= index && !used_page_runs.compare_exchange_weak(used, index + 1)) {
    }
    return;
  }
  has_forgotten_own_memory = true;
}

}  // namespace

void start_tracking_own_memory() { tracks_own_memory = true; }

void add_own_memory(AddressRange range) {
  if (!tracks_own_memory) return;
  const uintptr_t start = page_start(range.start), end = page_end(range.start + range.size);
  if (!extend_a_run(start, end)) add_run(start, end);
}

void remove_own_memory(AddressRange range) {
  const uintptr_t start = page_end(range.start), end = page_end(range.start + range.size);
  for (std::atomic<PageRun>& slot : runs_in_use()) {
    for (PageRun run = slot.load(); start < end && run.start() < end && run.end() > start;) {
      const PageRun below = run.start() < start ? PageRun(run.start(), start) : PageRun();
      const PageRun above = run.end() > end ? PageRun(end, run.end()) : PageRun();
      if (!below.is_empty() && !above.is_empty()) {
        add_run(above.start(), above.end());
        ++page_run_splits;
      }
      if (slot.compare_exchange_strong(run, below.is_empty() ? above : below)) break;
    }
  }
}

bool is_own_memory(uintptr_t address) {
  for (;;) {
    const uint32_t splits = page_run_splits.load();
    for (const std::atomic<PageRun>& slot : runs_in_use()) {
      const PageRun run = slot.load();
      if (address >= run.start() && address < run.end()) return true;
    }
    // A split may have moved the address to a run that this search had already passed.
    if (splits == page_run_splits.load()) return false;
  }
}

bool is_own_memory_incomplete() { return has_forgotten_own_memory; }

}  // namespace mprofiler::preload
