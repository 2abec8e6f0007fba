// Recognises functions such as xmalloc by how they behave: they do little but allocate, and their callers decide the
// size. docs/manalyze.md has the rules.
#pragma once

#include "analyzer/trace/stacks.h"

namespace mprofiler::analyzer {

// Whose code a location is. A stack takes its innermost location of the highest rank as its site.
enum class SiteRank : uint8_t { none, library, program };

struct Sizes {
  uint64_t least = UINT64_MAX, most = 0;

  bool empty() const { return least > most; }
  void add(const Sizes& other) { least = std::min(least, other.least), most = std::max(most, other.most); }
};

// What each stack asks for, in a bounded sample of the allocations.
class SizeSample {
 public:
  // Samples the chunks that it has not seen, and returns whether any stack's sizes changed.
  bool read_on(const logformat::LogReader& log);

  // Later stacks have none.
  const std::vector<Sizes>& by_stack() const { return by_stack_; }

 private:
  std::vector<Sizes> by_stack_;
  uint32_t seen_chunks_ = 0;
};

// The lines of the program that only pass on their callers' requests. `ranks` is by location.
std::vector<LocationId> find_wrapper_lines(const SizeSample& sample, const Stacks& stacks,
                                           const std::vector<SiteRank>& ranks);

}  // namespace mprofiler::analyzer
