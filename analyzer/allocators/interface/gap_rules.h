// How an allocator explains the resident gaps of its heap. docs/ledger.md has the causes.
#pragma once

#include "analyzer/layout/gap.h"

namespace mprofiler::analyzer {

enum class Cause : uint8_t {
  pins_pages,
  blocks_trim,
  raised_threshold,
  left_holes,
  live_data,
  not_purged,
  rounding,
  alignment,
  huge_pages,
  thread_stacks,
  mapping,
  shared_memory,
  file_pages,
  copied_pages
};
// The first of them are waste that a line is to blame for.
constexpr size_t kCauseCount = 4;

constexpr unsigned bit_of(Cause cause) { return 1U << static_cast<unsigned>(cause); }

// Wasted bytes that one cause gives to one stack.
struct Charge {
  StackId stack = StackId::none;
  Cause cause = Cause::pins_pages;
  double bytes = 0;
  double exclusive = 0;  // the part of them that no other charge counts in the waste profile
  uint32_t arena = 0;
  unsigned overlaps = 0;                           // the bits of other causes that name some of the same bytes
  bool already_freed = false, by_realloc = false;  // as in a Finding
  bool is_thread_cache = false;                    // see Variety
  const ThresholdRaise* raise = nullptr;
};

// Takes what the rules decide.
class Charges {
 public:
  virtual ~Charges() = default;

  virtual void add(const Charge& charge) = 0;
  // Bytes without a culprit. They count for the blocks that last lay in `gap`, which may be null.
  virtual void add_unblamed(const Gap* gap, double bytes) = 0;
  // The pages that `block` pins hold bytes that `cause` names too.
  virtual void add_overlap(const Block& block, Cause cause) = 0;
  // The blocks that last lay in `gap` were the neighbours of these two, which may be null.
  virtual void add_neighbours(const Gap& gap, const Block* below, const Block* above) = 0;
};

// Is shown the gaps and live blocks of all regions but mapped blocks: arena by arena, each towards its top. Pinned
// pages are blamed in the same way under every allocator, so the rules deal with whole free pages. The base class
// blames no one for those.
class GapRules {
 public:
  explicit GapRules(Charges& charges) : charges_(charges) {}
  virtual ~GapRules() = default;

  virtual void on_gap(const Region& /*region*/, const Gap& gap, const Block* /*below*/, const Block* /*above*/) {
    charges_.add_unblamed(&gap, static_cast<double>(gap.retained));
  }
  // Also for a SolidRun::Share, which comes as one block.
  virtual void on_block(const Region& /*region*/, const Block& /*block*/) {}
  // At the top of each arena, and after the last region.
  virtual void on_top() {}

 protected:
  Charges& charges_;
};

}  // namespace mprofiler::analyzer
