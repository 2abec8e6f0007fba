// An allocator with settings, and perhaps a change to the program, to replay a trace against.
#pragma once

#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer::whatif {

struct Candidate {
  std::string name;  // as it was typed
  const Allocator* allocator = nullptr;
  std::string library;             // of an allocator that is not known
  Environment settings;            // in the allocator's own syntax
  Environment variables;           // set as they are, even over `settings`
  std::vector<std::string> pools;  // each names the sites of one pool
  uint64_t trim_period = 0;
  bool trims_at_moment = false;

  // "ALLOCATOR[:KEY=VALUE,...]"; docs/whatif.md has the keys. Throws Error.
  static Candidate parse(const std::string& text);

  // With `recorded` (from Allocator::recorded_settings) beneath its own, and without LD_PRELOAD.
  Environment environment(const Environment& recorded) const;
  // Whether it may release memory by a clock, so that the pace of the replay matters.
  bool depends_on_timers(const Environment& recorded) const;
};

// What is tried unless the user names candidates, without pools. `duration` is that of the process.
std::vector<std::string> usual_candidates(uint64_t duration);

}  // namespace mprofiler::analyzer::whatif
