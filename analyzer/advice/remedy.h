// What to do about the memory at one moment, ranked. docs/advice.md has the rules.
#pragma once

#include "analyzer/analysis/explanation.h"

namespace mprofiler::analyzer::advice {

struct Remedy {
  // From the least effort to the most.
  enum class Kind : uint8_t { setting, call, code };
  // Against the replay of the program as it is, up to the moment.
  struct Cost {
    int64_t allocator_time = 0, page_faults = 0, peak_rss_anon = 0;
    uint64_t purge_time = 0;  // of one call
  };

  Kind kind = Kind::setting;
  uint64_t saves = 0;
  bool is_checked = false;  // otherwise `saves` is an upper bound
  bool with_trim = false;
  const Allocator* replacement = nullptr;  // of the allocator in use
  Environment environment;
  std::vector<Finding> findings;  // those whose sites change, the largest first
  std::vector<std::string> cautions;
  std::optional<Cost> cost;  // only if it was replayed, and then the change of code is a pool for each site
};

struct Advice {
  Moment moment;
  std::string moment_name;
  const Allocator* allocator = nullptr;
  uint64_t rss_anon = 0;  // of the moment's process
  uint64_t least = 0;     // a smaller saving is not worth a remedy
  std::vector<Remedy> remedies;
  size_t replays = 0;
  std::string why_unchecked, how_to_check;  // both empty if all that a replay can check was checked
  std::optional<Finding> largest_live_data;
  std::string other_glibc;  // among the notes, if the replays ran on another release than the program
  std::vector<std::string> notes;
};

}  // namespace mprofiler::analyzer::advice
