// Performs one script under candidates, several at once. Every RSS here is the replayed heap plus what the recorded
// process held outside its heap, so it compares with the RssAnon of the untraced program.
#pragma once

#include "analyzer/whatif/candidate.h"
#include "analyzer/whatif/worker_process.h"

namespace mprofiler::analyzer::whatif {

struct RunOptions {
  bool keeps_pace = false;
  bool ends_at_moment = false;  // after a trim or purge, whose effect is measured too
  std::optional<uint64_t> memory_limit, time_limit;
  std::optional<unsigned> jobs;
  std::optional<GlibcFolder> glibc;  // for the candidates that use its malloc
};

struct Outcome {
  Candidate candidate;
  bool is_baseline = false;
  bool depends_on_timers = false;
  Environment environment;  // to run the program with
  std::string setting;      // that, and any change to the code, in one line
  WorkerResult run;
  // Only if the run is ok.
  uint64_t rss_anon = 0, peak_rss_anon = 0;
  uint64_t after_purge = 0;     // with RunOptions::ends_at_moment
  std::vector<uint64_t> curve;  // by point
};

// Why the trace does not hold every call of the process, if so.
std::optional<std::string> why_not_replayable(const Trace& trace, ProcessId process);

// What the machine or the container has to spare.
uint64_t available_memory();

class Runner {
 public:
  // `pools` has the name by which candidates know each bit of the script's pools. The references must outlive this.
  Runner(const logformat::Process& process, const Script& script, std::vector<std::string> pools,
         const RunOptions& options);

  void run_all(std::span<Outcome> outcomes) const;
  size_t jobs() const { return jobs_; }
  // The release on which the candidates of glibc run.
  const std::string& libc_version() const { return libc_version_; }

 private:
  Job job_for(const Candidate& candidate) const;
  void run(Outcome& outcome) const;
  void add_figures(Outcome& outcome) const;

  const logformat::Process& process_;
  const Script& script_;
  std::vector<std::string> pools_;
  RunOptions options_;
  Limits limits_;
  size_t jobs_ = 1;
  // Its own data and stack, on this machine's glibc and on the chosen one.
  uint64_t worker_size_ = 0, glibc_worker_size_ = 0;
  std::string libc_version_;
};

}  // namespace mprofiler::analyzer::whatif
