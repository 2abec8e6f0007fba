// The allocations, releases and brk calls of one process, each with the ratios after it, in a temporary file.
// MemProfiler's files need any stretch of them, and an allocation needs the time of its release; on disk they cost no
// memory. Failures throw Error.
#pragma once

#include <vector>

#include "analyzer/commands/memprofiler/brk_heap.h"
#include "logformat/support/file.h"

namespace mprofiler::analyzer {

struct JournalEntry {
  enum class Operation : uint8_t { alloc, free, brk };
  static constexpr uint64_t kNever = UINT64_MAX;

  uint64_t time = 0;             // strictly ascending
  uint64_t start = 0, end = 0;   // addresses; of a brk call, the old and the new break
  uint64_t other_time = kNever;  // when this block was released, or allocated
  StackId stack = StackId::none;
  RoundedRatios ratios;
  Operation operation = Operation::alloc;
  bool in_brk_heap = false;

  void apply_to(BrkHeap& heap, uint64_t brk_base) const;
};

class Journal {
 public:
  // The file has no name, and lies on the disk of `folder`.
  explicit Journal(const std::string& folder);

  uint64_t size() const { return on_disk_ + tail_.size(); }
  void append(const JournalEntry& entry);
  void set_other_time(uint64_t index, uint64_t time);

  // Only after the last change. Neighbouring indexes are cheap, in either direction.
  JournalEntry at(uint64_t index) const;
  // How many entries are earlier than `time`.
  uint64_t count_before(uint64_t time) const;

 private:
  void write_at(uint64_t offset, const void* bytes, size_t size);

  std::string folder_;
  Descriptor file_;
  uint64_t on_disk_ = 0;
  std::vector<JournalEntry> tail_;  // the entries after those on disk
  mutable std::vector<JournalEntry> page_;
  mutable uint64_t page_first_ = 0;
};

}  // namespace mprofiler::analyzer
