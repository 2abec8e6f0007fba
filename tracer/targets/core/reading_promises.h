// For the fuzzers: what a reading must be like, whatever it was made from.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "logformat/log/limits.h"
#include "logformat/support/page_size.h"
#include "tracer/inspect/interface/reading_builder.h"

namespace mprofiler::tracer {

inline void expect(bool holds, const char* promise) {
  if (holds) return;
  std::printf("It is not true that %s.\n", promise);
  std::fflush(stdout);
  std::abort();
}

inline void expect_ascending(const std::vector<AddressSpan>& spans, const char* promise) {
  uint64_t covered = 0;
  for (const AddressSpan span : spans) {
    expect(covered <= span.start && span.start < span.end && span.end <= logformat::limits::kAddressEnd, promise);
    covered = span.end;
  }
}

inline void expect_promises_kept(const HeapReading& reading) {
  std::vector<AddressSpan> regions;
  for (const HeapReading::Region& region : reading.regions) {
    expect((region.span.start | region.span.end) % page_size() == 0, "regions are whole pages");
    regions.push_back(region.span);
  }
  expect_ascending(regions, "regions ascend");
  expect_ascending(reading.slabs, "slabs ascend");
  expect_ascending(reading.free_runs, "free runs ascend");
  expect_ascending(reading.metadata, "metadata ascends");
  expect_ascending(reading.unread, "unread parts ascend");
  const auto region_from = [&](uint64_t address) {
    return std::ranges::upper_bound(regions, address, {}, &AddressSpan::end);
  };
  for (const AddressSpan span : reading.unread) {
    const auto region = region_from(span.start);
    expect(region == regions.end() || region->start >= span.end, "unread parts are in no region");
  }
  expect(reading.unread.empty() || !reading.record.problems.empty(), "an unread part comes with a problem");

  const std::vector<logformat::BlockKind>& kinds = reading.record.kinds;
  std::vector<uint64_t> counts(kinds.size());
  uint64_t covered = 0;
  for (const HeapReading::Run& run : reading.runs) {
    expect(run.kind < kinds.size(), "a run has a kind");
    expect(run.count > 0 && run.count <= logformat::ReadingPart::kLongestRun, "a run is neither empty nor too long");
    const logformat::BlockKind& kind = kinds[run.kind];
    expect(kind.usable > 0 && kind.usable <= kind.stride, "a block has room, and fits its stride");
    expect(run.address >= covered, "blocks ascend");
    for (uint64_t address = run.address, left = run.count; left > 0; --left, address += kind.stride) {
      const auto region = region_from(address);
      covered = address + kind.usable;
      expect(region != regions.end() && region->start <= address && covered <= region->end, "a block is in a region");
    }
    counts[run.kind] += run.count;
  }
  expect(std::ranges::equal(counts, kinds, {}, {}, &logformat::BlockKind::blocks), "each kind counts its blocks");
}

}  // namespace mprofiler::tracer
