#include "tracer/inspect/interface/slab_lists.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace mprofiler::tracer {

bool SlabSlots::is_worth_loading(uint64_t links) const {
  // Copying this much takes as long as a read of one word.
  constexpr uint64_t kBytesPerRead = 8 << 10;
  return links * kBytesPerRead >= span().size();
}

void SlabLists::load(AddressSpan span) {
  bytes_.resize(kLargestLoad);
  asked_ = {span.start, span.start + std::min(span.size(), kLargestLoad)};
  loaded_ = {span.start, span.start + process_->read_some(span.start, bytes_.data(), asked_.size())};
}

void SlabLists::begin(SlabSlots slots) {
  slots_ = slots;
  marks_.assign((slots.count + 63) / 64, 0);
}

bool SlabLists::mark(uint64_t slot) {
  if (!slots_.has_slot_at(slot)) {
    // What a damaged link holds is the program's data, so the message does not give it.
    fault_ = "leads to an address that is not one of its blocks";
    return false;
  }
  const uint64_t index = (slot - slots_.first) / slots_.size, bit = uint64_t{1} << index % 64;
  if ((marks_[index / 64] & bit) != 0) {
    fault_ = fmt::format("has the block at {:#x} twice", slot);
    return false;
  }
  marks_[index / 64] |= bit;
  return true;
}

std::optional<uint64_t> SlabLists::follow(uint64_t head, std::vector<uint64_t>* members) {
  uint64_t length = 0;
  for (uint64_t slot = head; slot != 0; ++length) {
    if (!mark(slot)) return std::nullopt;
    if (members != nullptr) members->push_back(slot);

    if (slot >= loaded_.start && slot + sizeof slot <= loaded_.end) {
      std::memcpy(&slot, &bytes_[slot - loaded_.start], sizeof slot);
    } else if (const auto link = process_->read<uint64_t>(slot)) {
      slot = *link;
    } else {
      fault_ = fmt::format("leads to {:#x}, and the memory there {}", slot, process_->why_unreadable(slot));
      return std::nullopt;
    }
  }
  return length;
}

uint64_t SlabLists::next_slot(uint64_t from, bool is_marked) const {
  for (; from < slots_.count; from = (from / 64 + 1) * 64) {
    const uint64_t bits = (is_marked ? marks_[from / 64] : ~marks_[from / 64]) >> from % 64;
    if (bits != 0) return std::min(from + std::countr_zero(bits), slots_.count);
  }
  return slots_.count;
}

void SlabLists::add_unmarked(ReadingBuilder& reading, ReadingBuilder::Kind kind) const {
  for (uint64_t start = next_slot(0, false); start < slots_.count;) {
    const uint64_t end = next_slot(start, true);
    reading.add_blocks(slots_.first + start * slots_.size, kind, end - start);
    start = next_slot(end, false);
  }
}

}  // namespace mprofiler::tracer
