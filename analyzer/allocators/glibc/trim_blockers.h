#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "analyzer/allocators/glibc/thread_cache.h"
#include "analyzer/allocators/interface/gap_rules.h"

namespace mprofiler::analyzer {

// Gives free pages to the run of blocks above them. All of those would have to move, so they share the bytes by their
// sizes; but at the top of an arena, a few small blocks go to the lowest, which the others merely followed.
class TrimBlockers {
 public:
  static constexpr uint64_t kFewBlocks = 64 * kKiB;

  explicit TrimBlockers(Charges& charges) : charges_(&charges) {}

  void add_free(const Charge& charge) {
    // A small hole among the blockers does not end their run.
    if (first_ != nullptr && charge.bytes >= pending_.bytes / 8) close(false);
    pending_.bytes += charge.bytes;
    pending_.exclusive += charge.exclusive;
    pending_.overlaps |= charge.overlaps;
    pending_.arena = charge.arena;
  }

  void add_block(const Block& block) {
    if (pending_.bytes == 0) return;
    if (first_ == nullptr) first_ = &block;
    pending_.is_thread_cache |= is_cache_structure(block);
    const uint64_t size = std::max<uint64_t>(block.usable, 1);
    bytes_by_stack_[block.stack] += size;
    bytes_ += size;
  }

  void close(bool at_top) {
    pending_.cause = Cause::blocks_trim;
    if (first_ == nullptr) {
      charges_->add_unblamed(nullptr, pending_.exclusive);
    } else if (at_top && bytes_ < kFewBlocks) {
      pending_.stack = first_->stack;
      pending_.already_freed = !first_->live();
      charges_->add(pending_);
    } else {
      // In a fixed order, since sums of fractions depend on it.
      for (const auto& [stack, bytes] : std::map<StackId, uint64_t>(bytes_by_stack_.begin(), bytes_by_stack_.end())) {
        const double share = static_cast<double>(bytes) / static_cast<double>(bytes_);
        charges_->add({.stack = stack,
                       .cause = Cause::blocks_trim,
                       .bytes = share * pending_.bytes,
                       .exclusive = share * pending_.exclusive,
                       .arena = pending_.arena,
                       .overlaps = pending_.overlaps});
      }
    }
    *this = TrimBlockers(*charges_);
  }

 private:
  Charges* charges_;
  Charge pending_;
  const Block* first_ = nullptr;
  absl::flat_hash_map<StackId, uint64_t> bytes_by_stack_;
  uint64_t bytes_ = 0;
};

}  // namespace mprofiler::analyzer
