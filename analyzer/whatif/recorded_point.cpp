#include "analyzer/whatif/recorded_point.h"

#include "analyzer/allocators/known_allocators.h"
#include "analyzer/layout/ledger.h"
#include "analyzer/trace/names.h"

namespace mprofiler::analyzer::whatif {

std::string_view library_stem(std::string_view path) { return base_name(path).substr(0, base_name(path).find(".so")); }

Range allocator_data(const Trace& trace, ProcessId process) {
  const logformat::Process& record = trace.process(process);
  const std::string_view library = library_stem(record.allocator_path);
  const std::vector<uint32_t>& samples = trace.samples_of(process);
  if (allocator_named(record.allocator).facts.is_in_libc || library.empty() ||
      library == base_name(record.allocator_path) || samples.empty()) {
    return {};
  }
  Range data;
  logformat::RecordCursor<logformat::Residency> cursor(trace.log());
  for (const logformat::Mapping& mapping : cursor.at(samples.back()).mappings) {
    const bool is_bss = mapping.name.empty() && !data.empty() && mapping.start == data.end;
    if (mapping.type != logformat::Mapping::Type::file || !(is_bss || library_stem(mapping.name) == library)) continue;
    data = {data.empty() ? mapping.start : data.start, mapping.end};
  }
  return data;
}

RecordedPoint recorded_point(const ReplayedProcess& process, Range allocator_data, uint64_t position, uint64_t time) {
  const HeapLayout heap = process.layout();
  const bool is_in_libc = process.allocator().facts.is_in_libc;
  const HeapUsage usage = measure_usage(heap);
  const Ledger& ledger = usage.ledger;
  const Ledger::Items& items = ledger.other_items;
  // Another allocator has static data, and metadata in mappings that nothing explains. The replay brings its own.
  const uint64_t data = minus_or_zero(items.data, heap.resident.bytes_in(allocator_data));
  return {.position = position,
          .time = time,
          .rss_anon = ledger.rss_anon - items.profiler,
          .outside_heap = usage.objects.resident +
                          (is_in_libc ? ledger.other - items.profiler : items.stacks + data + items.mappings),
          .unexplained = is_in_libc ? items.allocator + items.unexplained : 0,
          .at_sample = heap.at_sample,
          .measured = ledger.measured,
          .sample_time = heap.sample == nullptr ? 0 : heap.sample->time};
}

void drop_unconfirmed(std::vector<RecordedPoint>& points) {
  constexpr int kWitnesses = 2;
  for (auto point = points.begin(); point != points.end(); ++point) {
    uint64_t confirmed = point->unexplained;
    auto witness = point;
    for (int count = 0; count < kWitnesses && witness->sample_is_periodic; ++count) {
      const uint64_t time = witness->sample_time;
      witness = std::find_if(witness, points.end(), [&](const RecordedPoint& one) { return one.sample_time != time; });
      if (witness == points.end()) break;
      confirmed = std::min(confirmed, witness->unexplained);
    }
    point->outside_heap -= point->unexplained - confirmed;
    point->unexplained = confirmed;
  }
}

}  // namespace mprofiler::analyzer::whatif
