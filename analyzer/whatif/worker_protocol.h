// What manalyze and its replay worker exchange. Both come from one build, so nothing here is versioned.
// The worker trusts the script: manalyze wrote it, and it holds numbers only.
#pragma once

#include <cstdint>

namespace mprofiler::analyzer::whatif {

// A script is a run of operations: one byte, then the operands as LEB128 numbers. A slot stands for a live block.
// `pools` has a bit for each pool that the block's site belongs to.
enum class Op : uint8_t {
  stop,
  malloc,         // slot, size, pools
  calloc,         // slot, size, pools
  memalign,       // slot, size, pools, log2 of the alignment
  realloc,        // slot, size, pools
  free,           // slot
  touch,          // slot, offset, length: writes one byte a page
  switch_thread,  // thread: performs what follows, and starts if it is new
  end_thread,     // thread: never the current one, nor the main one
  skip,           // one operand, which is ignored
  trim,           // pad
  mallopt,        // parameter, value
  time,           // nanoseconds since the first call
  point,          // takes a Reading
  moment,         // takes a Reading by walking the page tables
};
// On an allocation: the program wrote the whole block, or all that realloc added.
constexpr uint8_t kWritten = 0x80;

constexpr uint32_t kMainThread = 0;
constexpr unsigned kMostPools = 64;

constexpr int kScriptDescriptor = 3;
constexpr int kExchangeDescriptor = 4;

struct Job {
  uint64_t slots = 0, threads = 0, calls = 0;
  uint64_t pools = 0;        // those in use
  uint64_t trim_period = 0;  // in recorded time; 0 is never
  bool trims_at_moment = false;
  bool ends_at_moment = false;  // after it has measured a trim or purge there
  bool keeps_pace = false;
  bool needs_other_malloc = false;  // than glibc's
};

// The worker's RssAnon.
struct Reading {
  uint64_t now = 0;
  uint64_t peak = 0;  // since the reading before
};

enum class Ending : uint8_t { none, finished, malloc_not_replaced, allocation_failed, no_thread, no_tables };

// The shared file starts with this, and goes on with one Reading for each point of the script.
struct Exchange {
  Job job;
  Ending ending = Ending::none;
  uint64_t failed_size = 0;
  uint64_t allocator_time = 0;
  uint64_t lazily_freed = 0;            // at the moment
  uint64_t lag = 0;                     // how far it was behind the recorded pace at the moment
  uint64_t purged = 0, purge_time = 0;  // with Job::ends_at_moment
  char libc_version[16] = {};
  char malloc_library[1024] = {};
};

}  // namespace mprofiler::analyzer::whatif
