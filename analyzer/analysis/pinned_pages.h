#pragma once

#include "analyzer/analysis/blame_sheet.h"

namespace mprofiler::analyzer {

// Splits each page's free bytes among its live blocks.
class PinnedPages {
 public:
  PinnedPages(const HeapLayout& heap, BlameSheet& sheet, uint32_t arena)
      : heap_(&heap), sheet_(&sheet), arena_(arena) {}

  // Extents must come in ascending order.
  void add(StackId stack, Range extent) {
    const uint64_t first_end = std::min(extent.end, page_floor(extent.start) + kPageSize);
    add_to_page(stack, {extent.start, first_end});
    if (extent.end > first_end) add_to_page(stack, {page_floor(extent.end), extent.end});
  }

  void close_page() {
    if (used_ != 0 && used_ < kPageSize && heap_->resident.contains(page_)) {
      const double free_per_byte = static_cast<double>(kPageSize - used_) / static_cast<double>(used_);
      for (const StackWeight& share : shares_) {
        const double bytes = free_per_byte * static_cast<double>(share.weight);
        sheet_->add(
            {.stack = share.stack, .cause = Cause::pins_pages, .bytes = bytes, .exclusive = bytes, .arena = arena_});
      }
    }
    shares_.clear();
    used_ = 0;
  }

 private:
  void add_to_page(StackId stack, Range part) {
    if (page_floor(part.start) != page_) close_page();
    page_ = page_floor(part.start);
    if (shares_.empty() || shares_.back().stack != stack) shares_.push_back({stack});
    shares_.back().weight += part.size();
    used_ += part.size();
  }

  const HeapLayout* heap_;
  BlameSheet* sheet_;
  uint32_t arena_;
  uint64_t page_ = 0, used_ = 0;
  std::vector<StackWeight> shares_;
};

}  // namespace mprofiler::analyzer
