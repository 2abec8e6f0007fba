// Runs the replay worker on a script, under limits. The worker gets no environment but the one given here and
// LD_LIBRARY_PATH, and it dies with this process. May be called from several threads.
#pragma once

#include "analyzer/allocators/interface/allocator.h"
#include "analyzer/whatif/glibc_folder.h"
#include "analyzer/whatif/script.h"
#include "analyzer/whatif/worker_protocol.h"

namespace mprofiler::analyzer::whatif {

struct Limits {
  uint64_t memory = UINT64_MAX;  // the worker's RssAnon
  uint64_t time = UINT64_MAX;
};

enum class Status : uint8_t { ok, not_installed, failed, crashed, memory_limit, time_limit };

const char* name_of(Status status);

struct WorkerResult {
  Status status = Status::ok;
  std::string problem;            // unless it is ok
  std::string output;             // the start of what the allocator printed, printable
  std::string library;            // that defined malloc, unless glibc did
  std::string libc_version;       // that it ran on
  std::vector<Reading> readings;  // one for each point of the script, if it is ok
  uint64_t allocator_time = 0, page_faults = 0, lazily_freed = 0, lag = 0;
  uint64_t purged = 0, purge_time = 0;
};

// `job` gets the script's counts here. Without `glibc`, it runs on this machine's. Throws Error if no worker can be
// started at all.
WorkerResult run_worker(const Script& script, Job job, const Environment& environment, const Limits& limits,
                        const std::optional<GlibcFolder>& glibc = {});

}  // namespace mprofiler::analyzer::whatif
