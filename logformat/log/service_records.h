// The memory of all recorded processes at one moment, inside their heaps and outside. Kinds and field numbers are part
// of the file format.
//
// Sizes are proportional (PSS) unless they say otherwise: a page that n processes map counts 1/n for each of them.
#pragma once

#include "logformat/log/records.h"

namespace mprofiler::logformat {

// A file or a piece of shared memory, as /proc/PID/maps names it.
struct MappingName {
  static constexpr uint16_t kKind = 58;
  std::string text;
  MPROFILER_FIELDS(1, self.text)
};

// Adjacent mappings of one file or piece of shared memory. Pages that were copied by a private write are left out.
struct NamedMapping {
  uint64_t start = 0, end = 0;
  uint32_t name = 0;  // the index of a MappingName
  bool is_shared_memory = false;
  uint64_t bytes = 0;
  uint64_t dirty = 0, locked = 0;  // within `bytes`
  // Where the module's variables end, if anonymous memory follows directly. The kernel joins the two.
  uint64_t data_end = 0;
  MPROFILER_FIELDS(1, self.start, 2, self.end, 3, self.name, 4, self.is_shared_memory, 5, self.bytes, 6, self.dirty, 7,
                   self.data_end, 8, self.locked)
};

// What a Residency record does not say of one process's pages. Runs are as in Mapping, counted from address 0.
struct ProcessPages {
  static constexpr uint16_t kKind = 59;
  std::vector<NamedMapping> mappings;       // ascending
  std::vector<uint64_t> shared_runs;        // anonymous pages that another process maps too
  std::vector<uint64_t> unused_huge_runs;   // parts of huge pages that hold only zeros; from a sample of them
  std::vector<uint64_t> advised_huge_runs;  // those among them in mappings that were given MADV_HUGEPAGE
  // The descriptors at the tops of the stacks of all threads but the first, ascending.
  std::vector<uint64_t> running_threads, ended_threads;
  MPROFILER_FIELDS(1, self.mappings, 2, self.shared_runs, 3, self.unused_huge_runs, 4, self.advised_huge_runs, 5,
                   self.running_threads, 6, self.ended_threads)
};

struct ProcessShare {
  ProcessId process{};
  uint32_t pages = 0;   // the index of its ProcessPages
  uint32_t sample = 0;  // the index of its latest Residency, plus one; 0 if it has none
  // The place in the list, plus one, of an earlier process that it may share pages with since a fork; else 0.
  uint32_t relative = 0;
  uint64_t anon = 0, shared = 0, file = 0, swap = 0;
  uint64_t private_bytes = 0;  // within the first three: the pages that no other process maps
  uint64_t profiler = 0;       // the shim's shared memory and code, which the figures above leave out
  uint64_t reserved_huge = 0;  // of hugetlbfs, which the kernel leaves out of PSS; not proportional
  uint64_t rss_anon = 0;       // not proportional
  bool is_rss = false;         // the kernel would not give PSS, so shared pages count in full
  bool is_go = false;          // its program was written in Go
  MPROFILER_FIELDS(1, self.process, 2, self.pages, 3, self.sample, 4, self.relative, 5, self.anon, 6, self.shared, 7,
                   self.file, 8, self.swap, 9, self.private_bytes, 10, self.profiler, 11, self.reserved_huge, 12,
                   self.rss_anon, 13, self.is_rss, 14, self.is_go)

  uint64_t pss() const { return anon + shared + file; }
};

// What the kernel charges to a control group.
struct CgroupCharge {
  std::string path;
  uint64_t charge = 0;
  uint64_t limit = 0;  // the lowest of its own and its ancestors'; 0 if there is none
  uint64_t anon = 0, shared = 0, kernel = 0;
  uint64_t files = 0;        // the page cache, mapped or not, without shared memory
  uint64_t tracer_anon = 0;  // within `anon`: mprofiler's own, if it runs in that group
  MPROFILER_FIELDS(1, self.path, 2, self.charge, 3, self.limit, 4, self.anon, 5, self.shared, 6, self.kernel, 7,
                   self.files, 8, self.tracer_anon)
};

struct ServiceSample {
  static constexpr uint16_t kKind = 60;
  uint64_t time = 0;
  uint64_t position = 0;  // how many events came before it
  Residency::Reason reason = Residency::Reason::periodic;
  ProcessId process{};                  // whose mark or exit it was taken for
  std::vector<ProcessShare> processes;  // ascending
  std::vector<CgroupCharge> cgroups;    // that of the first process, if it has one
  MPROFILER_FIELDS(1, self.time, 2, self.position, 3, self.reason, 4, self.process, 5, self.processes, 6, self.cgroups)
};

}  // namespace mprofiler::logformat
