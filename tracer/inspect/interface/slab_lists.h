// For allocators that cut a slab into equal slots, and link the free ones through their first word.
#pragma once

#include "tracer/inspect/interface/reading_builder.h"

namespace mprofiler::tracer {

struct SlabSlots {
  uint64_t first = 0, size = 0, count = 0;

  AddressSpan span() const { return {first, first + size * count}; }
  bool has_slot_at(uint64_t address) const { return span().contains(address) && (address - first) % size == 0; }
  // Whether it is quicker to read all of the slab than to read this many links one by one.
  bool is_worth_loading(uint64_t links) const;
};

// Follows the free lists of one slab after another.
class SlabLists {
 public:
  // Of one load. More would not stay in the processor's cache.
  static constexpr uint64_t kLargestLoad = 512 << 10;

  explicit SlabLists(const InspectedProcess& process) : process_(&process) {}

  // Reads `span` at once. Links elsewhere cost a read each.
  void load(AddressSpan span);
  bool has_loaded(AddressSpan span) const { return span.start >= asked_.start && span.end <= asked_.end; }

  // `slots` must have a size, and a count that fits in 16 bits or so.
  void begin(SlabSlots slots);
  // Marks a slot as free. Fails if there is no such slot, or it is marked already.
  bool mark(uint64_t slot);
  // Marks the slots of a list, and returns their number. Appends them to `members` if that is given. Empty if one
  // cannot be marked or read.
  std::optional<uint64_t> follow(uint64_t head, std::vector<uint64_t>* members = nullptr);
  // Why one of those has failed, to come after "the list of free blocks".
  const std::string& fault() const { return fault_; }
  // Adds the slots that are not marked.
  void add_unmarked(ReadingBuilder& reading, ReadingBuilder::Kind kind) const;

 private:
  uint64_t next_slot(uint64_t from, bool is_marked) const;

  const InspectedProcess* process_;
  AddressSpan asked_, loaded_;
  std::vector<char> bytes_;
  SlabSlots slots_;
  std::vector<uint64_t> marks_;
  std::string fault_;
};

}  // namespace mprofiler::tracer
