#include "analyzer/render/remedies.h"

#include <fmt/core.h>

#include "analyzer/analysis/summary.h"
#include "analyzer/render/python_output.h"
#include "analyzer/trace/names.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// The blocks that the blamed ones should be kept apart from.
std::string neighbours_of(const Finding& finding, const Location& site) {
  const auto& neighbour = finding.neighbour;
  if (!neighbour || neighbour->site == finding.site || neighbour->site == SiteId::unknown) {
    return "the shorter-lived neighbours";
  }
  const Location& other = neighbour->location;
  return "the shorter-lived blocks of " +
         (other.function == site.function ? describe(other) : short_function_name(other.function));
}

// For blocks that are known only by their size.
std::string remedy_without_stack(const Finding& finding) {
  const std::string bytes = format_size(finding.bytes);
  if (finding.cause == Cause::pins_pages) {
    return fmt::format(
        "These blocks are scattered over pages that are partly free. Allocating them apart from shorter-lived blocks, "
        "or reallocating them after freeing many, would save up to {}.",
        bytes);
  }
  return fmt::format(
      "{} above up to {} of free pages, so the heap cannot shrink: call malloc_trim(0) to return them.",
      finding.already_freed ? "A freed block that stays in one of glibc's caches lies" : "These blocks lie", bytes);
}

// The site's block lies just under the cache, or its allocation or release had glibc make the cache.
std::string remedy_for_thread_cache(const Finding& finding, const Location& site) {
  const bool has_stack = finding.site != SiteId::unknown && site.size_class == 0;
  return fmt::format(
      "glibc allocated a thread's cache late, and it keeps the free space below it from being returned: call "
      "free(malloc(1)) when the thread starts{}, or call malloc_trim(0), to return up to {}.",
      has_stack ? " and allocate this block before " + neighbours_of(finding, site) : "", format_size(finding.bytes));
}

std::string remedy_for_waste(const Finding& finding, const Location& site) {
  if (finding.variety == Variety::thread_cache) return remedy_for_thread_cache(finding, site);
  if (site.size_class != 0) return remedy_without_stack(finding);
  const std::string bytes = format_size(finding.bytes), others = neighbours_of(finding, site);
  const std::string arenas =
      finding.arenas > 1 ? fmt::format("; it lies in {} arenas, so MALLOC_ARENA_MAX=1 may help too", finding.arenas)
                         : "";
  const char* these = finding.live_blocks == 1 ? "this block" : "these blocks";
  switch (finding.cause) {
    case Cause::pins_pages:
      if (finding.survivors) {
        return fmt::format(
            "Most of this site's blocks were freed and the rest are scattered: reallocate the remaining blocks after "
            "freeing many, or group blocks by lifetime, to save up to {}.",
            bytes);
      }
      return fmt::format("Allocate {} apart from {} (earlier, or from a separate pool) to save up to {}.", these,
                         others, bytes);
    case Cause::blocks_trim:
      if (finding.already_freed) {
        return fmt::format(
            "This block is freed, but it stays in one of glibc's caches, which keeps the free space below it from "
            "being returned: allocate it before {}, or "
            "call malloc_trim(0), to return up to {}{}.",
            others, bytes, arenas);
      }
      if (finding.survivors) {
        return fmt::format(
            "Most of this site's blocks were freed, but the rest keep the heap from shrinking: call "
            "malloc_trim(0) after freeing many blocks to return up to {}{}.",
            bytes, arenas);
      }
      return fmt::format("Allocate {} before {}, or call malloc_trim(0) after freeing those, to return up to {}{}.",
                         these, others, bytes, arenas);
    case Cause::raised_threshold:
      return fmt::format(
          "Freeing {} raised glibc's mmap threshold to {} and its trim threshold to twice that: "
          "set MALLOC_MMAP_THRESHOLD_=131072, or map the block with mmap, to save up to {}.",
          finding.site == SiteId::unknown ? "a large block" : "this block", format_size(finding.threshold), bytes);
    default:
      if (finding.by_realloc) {
        return fmt::format("Reserve the final size from the start, so that realloc leaves no holes, to save up to {}.",
                           bytes);
      }
      return fmt::format(
          "Later requests did not fit the holes that these blocks left: reuse the blocks, or use "
          "fewer different sizes, to save up to {}.",
          bytes);
  }
}

std::string remedy_for_live_data(const Finding& finding) {
  const std::string in_use = "These blocks are in use, so only freeing them returns this memory. ";
  if (!finding.growth) return in_use + "`manalyze diff` of two moments shows whether they grow.";
  const auto [bytes, since] = *finding.growth;
  if (!has_grown(finding)) {
    return fmt::format("{}They have not grown since {}.", in_use, format_duration(since));
  }
  return fmt::format("{}They grew by {} since {}; if that goes on, they are a leak or a cache without a limit.", in_use,
                     format_size(bytes), format_duration(since));
}

std::string remedy_for_free_pages(const Finding& finding) {
  const AllocatorFacts& facts = finding.allocator->facts;
  if (finding.purging == Purging::unknown) return "The allocator keeps these free pages for reuse.";
  const char* outlook = finding.purging == Purging::never || finding.purging == Purging::at_once
                            ? "They will not go by themselves."
                        : finding.purging == Purging::after_delay
                            ? "They will go by themselves within seconds."
                            : "They go by themselves only while the program goes on allocating and freeing, so an idle "
                              "program keeps them.";
  if (facts.has_trim) {
    return fmt::format(
        "{} keeps these free pages for reuse, mostly at the ends of its arenas. {} Fewer arenas (MALLOC_ARENA_MAX) or "
        "a "
        "lower MALLOC_TRIM_THRESHOLD_ leave less of them.",
        facts.name, outlook);
  }
  const bool has_setting = !facts.purge_setting.empty() && finding.purging != Purging::at_once;
  return fmt::format("{} keeps these free pages for reuse. {} {} returns up to {} at once{}.", facts.name, outlook,
                     facts.purge_call, format_size(finding.bytes),
                     has_setting ? fmt::format(", and {} as they are freed", facts.purge_setting) : "");
}

std::string remedy_for_rounding(const Finding& finding) {
  const uint64_t blocks = std::max<uint64_t>(finding.live_blocks, 1);
  const std::string sizes =
      fmt::format("{} B for {} B on average", format_count((finding.live_bytes + finding.bytes) / blocks),
                  format_count(finding.live_bytes / blocks));
  const std::string bytes = format_size(finding.bytes);
  if (finding.variety == Variety::own_pages) {
    return fmt::format(
        "Each block has a mapping of its own, which is whole pages, and keeps it when realloc shrinks the block: {}. "
        "Allocate the size that is needed, or copy the data into a new block of that size, to save up to {}.",
        sizes, bytes);
  }
  if (finding.variety == Variety::size_class) {
    return fmt::format(
        "The allocator rounds each block up to a size class, which may not fill its slabs: {}. Ask for a size that is "
        "a class, as malloc_usable_size "
        "shows them, or put several items into one block, to save up to {}.",
        sizes, bytes);
  }
  return fmt::format("Each block has a header or is rounded up: {}. Only fewer, larger blocks would save any of it.",
                     sizes);
}

std::string remedy_for_alignment(const Finding& finding) {
  if (finding.variety == Variety::unfit_holes) {
    return fmt::format(
        "An aligned request needs a hole of its size plus its alignment, so it does not fit the hole that the last one "
        "left. Reuse the blocks, or take them from malloc with room to align them yourself, to save up to {}.",
        format_size(finding.bytes));
  }
  return fmt::format(
      "These blocks are small for their alignment, and the space between them stays unused. Ask for less alignment, or "
      "put several into one aligned block, to save up to {}.",
      format_size(finding.bytes));
}

std::string remedy_for_huge_pages(const Finding& finding) {
  const std::string how =
      finding.variety == Variety::asked_by_program ? "Do not ask for them with madvise(MADV_HUGEPAGE) here"
      : finding.variety == Variety::asked_by_allocator
          ? fmt::format("The allocator asks for them because of {}; take that setting out", finding.name)
          : "Nothing asked for them, so they come from the system's mode. Set "
            "/sys/kernel/mm/transparent_hugepage/enabled to madvise, or call prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)";
  return fmt::format(
      "This memory holds only zeros, but lies in huge pages, where one written byte makes 2 MiB resident. {}, to save "
      "up "
      "to {}.",
      how, format_size(finding.bytes));
}

std::string remedy_for_stacks(const Finding& finding) {
  if (finding.count == 0) {
    return "These stacks belonged to the threads of the process that this one was forked from. Fork before starting "
           "threads, or call exec after the fork.";
  }
  if (finding.unjoined > finding.count / 2) {
    return fmt::format(
        "{} ended but {} never joined, and each keeps its stack. Join them, or create them detached, to save up to {}.",
        counted(finding.unjoined, "thread"), finding.unjoined == 1 ? "was" : "were",
        format_size(finding.bytes / finding.count * finding.unjoined));
  }
  if (finding.ended > finding.count / 2) {
    return fmt::format(
        "{} ended, but their stacks stay. If they were never joined, join them or create them detached. Otherwise "
        "glibc "
        "keeps the stacks for reuse, as far as the tunable glibc.pthread.stack_cache_size allows.",
        counted(finding.ended, "thread"));
  }
  return fmt::format(
      "{} of {}{}. A stack keeps every page that its deepest call has touched: move large local "
      "variables to the heap, recurse less deeply, or start fewer threads.",
      finding.count > 1 ? "These are the stacks" : "This is the stack", counted(finding.count, "thread"),
      finding.count > 1 ? fmt::format(", {} each", format_size(finding.bytes / finding.count)) : "");
}

std::string remedy_for_runtime(const std::string& runtime) {
  constexpr std::pair<std::string_view, const char*> kNextSteps[] = {
      {"V8", "take a heap snapshot with node --heapsnapshot-signal=SIGUSR2; --max-old-space-size limits it"},
      {"JVM",
       "run jcmd PID GC.class_histogram, or start with -XX:NativeMemoryTracking=summary and run jcmd PID "
       "VM.native_memory; -Xmx limits its objects"},
      {"Go", "take a heap profile with runtime/pprof or go tool pprof; GOMEMLIMIT limits it"},
      {"Ruby", "use GC.stat or ObjectSpace.dump_all"},
      {"Python", "record without --no-python, PYTHONMALLOC and -X dev, or use tracemalloc"}};
  const auto* step = std::ranges::find(kNextSteps, runtime, [](const auto& entry) { return entry.first; });
  return fmt::format("This is the {} runtime's own heap, which malloc does not manage. To see what is in it, {}.",
                     runtime, step->second);
}

std::string remedy_for_mapping(const Finding& finding, const Location& site) {
  switch (finding.variety) {
    case Variety::runtime_heap:
      return remedy_for_runtime(finding.name);
    case Variety::static_data:
      return "These are written pages of global variables and of relocated data. Only smaller variables would save "
             "any.";
    case Variety::allocator_tables:
      return "These are the allocator's own tables. They grow with the heap and with the number of threads.";
    case Variety::profiler_data:
      return "This is mprofiler's own data, which the program does not have when it runs alone.";
    default:
      if (site.is_stand_in) {
        return "This memory belongs to no heap that mprofiler can read: the program, or an allocator of its own, "
               "mapped it. A recording with mprofiler shows which line does that.";
      }
      return fmt::format(
          "The program mapped this memory itself, in {}. Unmap what it no longer needs, or return those pages with "
          "madvise(MADV_DONTNEED).",
          counted(finding.count, "mapping"));
  }
}

std::string remedy_for_shared_memory(const Finding& finding) {
  const char* how = finding.name.starts_with("/SYSV")     ? "detach it with shmdt and remove it with shmctl(IPC_RMID)"
                    : finding.name.starts_with("/memfd:") ? "unmap it and close its descriptor"
                    : finding.name.starts_with("/dev/zero") || finding.name.ends_with(" (deleted)")
                        ? "unmap it in every process"
                        : "unmap it and remove its file";
  return fmt::format(
      "This is shared memory, in {}, and the kernel cannot reclaim it without swap. Make it smaller or, when it is no "
      "longer needed, {}.",
      counted(finding.count, "mapping"), how);
}

std::string remedy_for_file_pages(const Finding& finding, const Location& site) {
  if (finding.locked > finding.bytes / 2) {
    return fmt::format(
        "These pages of a file are no leak, but {} of them are locked, so the kernel cannot reclaim them. "
        "Lock less, or call munlock after use.",
        format_size(finding.locked));
  }
  const std::string dirty = finding.dirty < kNotable
                                ? ""
                                : fmt::format(" {} of them must be written back first.", format_size(finding.dirty));
  return fmt::format(
      "These pages of a file are reclaimable, and no leak: the kernel drops them when memory is short.{}{}", dirty,
      site.is_stand_in ? ""
                       : " To lower RSS sooner, call madvise on them after use: MADV_DONTNEED if the mapping is never "
                         "written, and else MADV_PAGEOUT.");
}

}  // namespace

std::string remedy_for(const Finding& finding, const Location& site) {
  if (std::string remedy = python_remedy(finding, site); !remedy.empty()) return remedy;
  // `blame` keeps its four causes, but its remedy can know better.
  if (finding.variety == Variety::unfit_holes || finding.variety == Variety::padding)
    return remedy_for_alignment(finding);
  if (finding.variety == Variety::size_class) return remedy_for_rounding(finding);
  switch (finding.cause) {
    case Cause::live_data:
      return remedy_for_live_data(finding);
    case Cause::not_purged:
      return remedy_for_free_pages(finding);
    case Cause::rounding:
      return remedy_for_rounding(finding);
    case Cause::huge_pages:
      return remedy_for_huge_pages(finding);
    case Cause::thread_stacks:
      return remedy_for_stacks(finding);
    case Cause::mapping:
      return remedy_for_mapping(finding, site);
    case Cause::shared_memory:
      return remedy_for_shared_memory(finding);
    case Cause::file_pages:
      return remedy_for_file_pages(finding, site);
    case Cause::copied_pages:
      return fmt::format(
          "This memory was shared after a fork, until a write to its pages gave {} a copy. Keep what is written, such "
          "as "
          "counters and reference counts, apart from what is only read, to save up to {}.",
          counted(finding.processes, "process"), format_size(finding.bytes));
    default:
      return remedy_for_waste(finding, site);
  }
}

std::string remedy_for(const SiteChange& site) {
  return site.finding() == nullptr ? "" : remedy_for(*site.finding(), site.lines[0].location);
}

}  // namespace mprofiler::analyzer
