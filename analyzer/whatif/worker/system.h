// The worker's dealings with the kernel. None of them allocates.
#pragma once

#include <cstddef>
#include <ctime>

#include "analyzer/whatif/worker_protocol.h"

namespace mprofiler::analyzer::whatif {

// The smallest that any machine has.
constexpr size_t kPage = 4096;

// Ends the process at once, with the reason left for manalyze.
[[noreturn]] void end_replay(Exchange& exchange, Ending ending);

// Zeroed memory that the kernel counts as shared, and so not in RssAnon. Null on failure.
void* map_uncounted(size_t size);

uint64_t read_clock(clockid_t clock = CLOCK_MONOTONIC);
void sleep_until(uint64_t monotonic_time);

class RssGauge {
 public:
  struct Exact {
    uint64_t rss_anon = 0, lazily_freed = 0;
  };

  RssGauge();

  // From the kernel's counters, which can lag by some pages for each CPU.
  uint64_t quick() const;
  Exact exact() const;

 private:
  int statm_;  // open until the process ends
};

}  // namespace mprofiler::analyzer::whatif
