// What an allocator's own structures said of a heap at one moment, checked: every list ascends without overlaps, and
// regions are whole pages. The blocks in use are too many to keep; load_blocks loads them.
#pragma once

#include <memory>
#include <optional>

#include "analyzer/layout/page_sample.h"
#include "analyzer/layout/region.h"
#include "logformat/log/heap_records.h"

namespace mprofiler::analyzer {

struct Reading {
  // `count` blocks of one kind, each a stride after the last.
  struct Run {
    uint64_t address = 0;
    uint32_t kind = 0, count = 0;
  };

  logformat::Reading record;  // with printable text, and with the true count of blocks in each kind
  std::shared_ptr<const PageSample> sample;
  std::vector<Region> regions;
  std::vector<Range> slabs;
  RangeSet free_runs, metadata, unread;
  std::vector<Run> freed;   // the cached and deferred blocks
  uint64_t live_bytes = 0;  // the usable size of the blocks in use
  uint64_t live_blocks = 0;
  uint64_t waste = 0;                      // as in the ledger, if the reading has the blocks in use
  std::shared_ptr<const Reading> objects;  // of pymalloc, if that was read too; its waste is within the above

  bool is_of_core() const { return record.source == logformat::Reading::Source::core; }
  // The slab that holds `address`, or an empty range.
  Range slab_at(uint64_t address) const {
    const auto found = std::ranges::upper_bound(slabs, address, {}, &Range::end);
    return found != slabs.end() && found->contains(address) ? *found : Range();
  }
  // Empty if the reader could not tell.
  std::optional<std::string> setting(std::string_view name) const {
    const auto found = std::ranges::find(record.settings, name, &logformat::KeyValue::key);
    return found != record.settings.end() ? std::optional(found->value) : std::nullopt;
  }
};

}  // namespace mprofiler::analyzer
