// Gathers what explains the memory of one or more processes, and merges it by site and cause.
#pragma once

#include <set>

#include "analyzer/analysis/blame.h"

namespace mprofiler::analyzer {

class FindingList {
 public:
  explicit FindingList(const Sites& sites) : sites_(&sites) {}

  // What is added from now on is of another process.
  void next_process() { ++process_; }
  // For bytes that no other finding names. The site is set from the stack.
  void add(Finding part);
  // The whole heap of a process, which never held more than `peak_live` bytes.
  void add_heap(const Blame& blame, uint64_t peak_live, const Allocator& allocator, Purging purging);
  void add_unexplained(uint64_t bytes) { unexplained_ += bytes; }

  std::vector<Finding> ranked() const;
  // Each byte once.
  Profile resident() const { return Profile::of(Metric::resident, resident_); }
  Profile shared() const { return Profile::of(Metric::resident, shared_); }
  uint64_t unexplained() const { return unexplained_; }

 private:
  struct Entry {
    Finding largest;  // of its parts
    Finding sums;     // of the members that add up
    uint64_t count_in_process = 0;
    uint32_t processes = 0, last_process = 0;
    std::array<uint32_t, 2> counted_in{};  // the last process whose blocks, and whose objects, are in the sums
  };

  void merge(Finding part);
  // Returns their sites.
  std::set<SiteId> add_aligned_holes(const Blame& blame, uint64_t peak_live);

  const Sites* sites_;
  std::map<std::tuple<SiteId, Cause, Variety>, Entry> entries_;
  std::vector<StackWeight> resident_, shared_;
  uint64_t unexplained_ = 0;
  uint32_t process_ = 0;
};

}  // namespace mprofiler::analyzer
