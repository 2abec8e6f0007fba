#pragma once

#include "analyzer/allocators/interface/allocator.h"
#include "analyzer/trace/sites.h"

namespace mprofiler::analyzer {

const char* name_of(Cause cause);
// Whether it is one of the four that `blame` lists.
constexpr bool is_blamed(Cause cause) { return static_cast<size_t>(cause) < kCauseCount; }

// Which variety of its cause a finding is, where that decides the remedy.
enum class Variety : uint8_t {
  plain,
  // rounding; the first also for pins_pages, if the free bytes are the ends of slabs
  size_class,
  own_pages,
  // alignment, and the two causes of blame that it can lie behind
  unfit_holes,
  padding,
  // blocks_trim, by the block in which glibc keeps a thread's cache
  thread_cache,
  // huge_pages
  asked_by_program,
  asked_by_allocator,
  // mapping
  static_data,
  allocator_tables,
  runtime_heap,
  profiler_data,
};

// One cause at one site.
struct Finding {
  // The site that last used most of the free space beside the blamed blocks.
  struct Neighbour {
    SiteId site = SiteId::unknown;
    Location location;
    uint64_t mean_lifetime = 0;
  };
  struct Growth {
    int64_t bytes = 0;
    uint64_t since = 0;  // a time
  };

  SiteId site = SiteId::unknown;
  Cause cause = Cause::pins_pages;
  Variety variety = Variety::plain;
  uint64_t bytes = 0;             // that it explains; for waste, about what a fix would save
  StackId stack = StackId::none;  // of the site's stacks, the one with the most of these bytes
  std::vector<Cause> overlaps;    // other causes that name some of the same bytes
  uint32_t processes = 1;

  uint64_t live_blocks = 0, live_bytes = 0;  // of the site
  uint64_t mean_age = 0;                     // of those blocks
  std::optional<Neighbour> neighbour;

  bool survivors = false;               // the site's own freed blocks, more than are live, lay beside these
  bool already_freed = false;           // blocks_trim: the allocator holds the block in a cache
  bool by_realloc = false;              // left_holes: the site is the realloc call
  uint32_t arenas = 0;                  // in how many arenas the bytes lie
  StackId released_by = StackId::none;  // raised_threshold: the stack of the release
  uint64_t threshold = 0;               // raised_threshold: the new mmap threshold

  bool is_of_objects = false;      // it is about Python's own heap
  std::vector<std::string> types;  // of most of those objects, the commonest first

  std::optional<Growth> growth;  // live_data, if the trace shows an earlier moment
  // not_purged
  const Allocator* allocator = nullptr;
  Purging purging = Purging::unknown;
  // The path of a file or of shared memory, the name of a runtime, or the setting that asks for huge pages.
  std::string name;
  uint64_t count = 0;  // of threads, or of mappings in the process that has most
  // thread_stacks: within `count`. Where few have ended, it cannot be told whether they were joined.
  uint64_t ended = 0, unjoined = 0;
  uint64_t dirty = 0, locked = 0;  // file_pages: within `bytes`
};

// Largest first, and in the same order in every run.
void rank(std::vector<Finding>& findings);

}  // namespace mprofiler::analyzer
