// Decides which pages of its large blocks the program wrote. A block counts as written in full from the start, unless
// a residency sample says otherwise; then its pages are written as the samples show them.
//
// A sample can miss writes in two ways: it catches a block being filled, or the program runs on and frees the block,
// and the allocator drops its pages before the sample reaches them. If no later sample settles that doubt, the block
// counts as written.
#pragma once

#include <map>
#include <set>

#include "analyzer/layout/page_sample.h"
#include "analyzer/whatif/script_writer.h"

namespace mprofiler::analyzer::whatif {

enum class Slot : uint32_t {};

class Touches {
 public:
  struct LargeBlock {
    Range bytes;
    Slot slot{};
    uint64_t time = 0;  // of its allocation
    ScriptWriter::Place place{};
    Op op{};
    bool is_mapped = false;  // glibc gave it a mapping of its own
  };

  // Smaller blocks share their pages, so a sample says nothing of them.
  static bool follows(uint64_t size) { return size > 2 * kSmallestPage; }

  explicit Touches(ScriptWriter& script) : script_(&script) {}

  // For a block whose allocation is in the script as written(op).
  void add_written(const LargeBlock& block);
  // For one that is there as op alone, and of which `resident` shows the pages written so far.
  void add_sparse(const LargeBlock& block, const RangeSet& resident);
  // True if the block is known not to be written in full.
  bool release(uint64_t address);
  void on_sample(const PageSample& sample, const SampleInfo& info);

 private:
  void write_pending(Range resident);

  ScriptWriter* script_;
  // These are by address.
  std::map<uint64_t, LargeBlock> unseen_;  // allocated since the last sample
  std::map<uint64_t, LargeBlock> sparse_;
  std::set<uint64_t> filling_;  // sparse ones that the last sample caught being filled
  std::set<uint64_t> doubted_;  // sparse ones that the last sample may have seen after their release
  RangeSet pending_;            // the bytes of sparse blocks that are yet to be written
};

}  // namespace mprofiler::analyzer::whatif
