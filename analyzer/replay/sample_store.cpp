#include "analyzer/replay/sample_store.h"

#include "analyzer/replay/reading_loader.h"

namespace mprofiler::analyzer {
namespace {

PageSample check_sample(const logformat::Residency& record) {
  constexpr uint64_t kEnd = logformat::limits::kAddressEnd;
  PageSample sample{.time = record.time,
                    .rss_anon = std::min(record.rss_anon, kEnd),
                    .swapped = record.swapped,
                    .huge = record.huge,
                    .lazily_freed = record.lazily_freed,
                    .peak_rss = record.peak_rss,
                    .rss_not_anon = record.rss_file + record.rss_shared};
  uint64_t covered = 0;
  for (const logformat::Mapping& mapping : record.mappings) {
    // A running process can change its mappings while they are being listed.
    const Range range = Range{mapping.start, mapping.end}.within({covered, kEnd});
    if (range.empty() || (range.start | range.end | mapping.start) % page_size() != 0) continue;
    sample.mappings.push_back({range, mapping.type});
    covered = range.end;

    uint64_t at = mapping.start;
    for (size_t run = 0; run < mapping.runs.size(); ++run) {
      const uint64_t end = at + std::min(mapping.runs[run], (range.end - at) / page_size()) * page_size();
      if (run % 2 == 1) sample.resident.add(range.within({at, end}));
      at = end;
    }
  }
  return sample;
}

}  // namespace

SampleStore::SampleStore(const Trace& trace)
    : trace_(&trace), cursors_(kKept, logformat::RecordCursor<logformat::Residency>(trace.log())), recent_(kKept) {}

std::shared_ptr<const PageSample> SampleStore::load(uint32_t index) {
  auto& [kept_index, kept] = recent_[index % kKept];
  if (!kept || kept_index != index) {
    constexpr uint16_t kKind = logformat::Residency::kKind;
    const size_t chunk = &trace_->log().chunk_with(kKind, index) - trace_->log().chunks(kKind).data();
    kept = std::make_shared<PageSample>(check_sample(cursors_[chunk % kKept].at(index)));
    kept_index = index;
  }
  return kept;
}

std::shared_ptr<const Reading> SampleStore::reading_with(uint32_t index) {
  const auto reading = trace_->reading_with(index);
  return reading ? std::make_shared<Reading>(load_reading(*trace_, *reading, load(index))) : nullptr;
}

}  // namespace mprofiler::analyzer
