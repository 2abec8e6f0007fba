#include "analyzer/references/scans.h"

#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// The fields of a References record that are cheap to load.
struct ScanInfo {
  static constexpr uint16_t kKind = logformat::References::kKind;
  uint32_t sample = 0, first_part = 0, part_count = 0;
  uint64_t bytes = 0;
  MPROFILER_FIELDS(1, self.sample, 2, self.first_part, 3, self.part_count, 5, self.bytes)
};

uint64_t distance_between(uint64_t one, uint64_t other) { return std::max(one, other) - std::min(one, other); }

}  // namespace

std::vector<Scan> all_scans(Analysis& analysis) {
  const Trace& trace = analysis.trace();
  std::vector<Scan> scans;
  uint32_t count = 0;
  uint64_t parts_used = 0;
  trace.log().for_each<ScanInfo>([&](const ScanInfo& info) {
    // No part serves twice, or a small file could cost any time.
    if (info.part_count != 0 && info.first_part < parts_used) {
      throw logformat::FormatError("two lists of references name the same parts");
    }
    parts_used = std::max(parts_used, uint64_t{info.first_part} + info.part_count);
    const uint32_t index = count++;
    // A trace can be cut before the sample or its event.
    if (info.sample >= trace.samples().size()) return;
    const uint64_t position = analysis.overview().sample_positions[info.sample];
    const SampleInfo& sample = trace.samples()[info.sample];
    if (position == 0) return;
    scans.push_back({.index = index,
                     .moment = {.process = sample.process, .position = position, .time = sample.time},
                     .reason = sample.reason,
                     .bytes = info.bytes});
  });
  std::ranges::stable_sort(scans, {}, [](const Scan& scan) { return scan.moment.position; });
  return scans;
}

void refuse_without_references(const Trace& trace) {
  if (has_references(trace)) {
    throw Unsupported(
        "this process has no references: it ended without an exit and set no mark, or its heap could not be read; "
        "choose another with --pid");
  }
  throw Unsupported(
      "the trace has no references, so leaks cannot be told from reachable blocks. Record them with `mprofiler "
      "--references PROGRAM`, or add --references to -p PID, --inspect or --core. A program that is killed needs a "
      "mark before that");
}

std::vector<Scan> scans_of(Analysis& analysis, ProcessId process) {
  std::vector<Scan> scans = all_scans(analysis);
  std::erase_if(scans, [&](const Scan& scan) { return scan.moment.process != process; });
  if (scans.empty()) refuse_without_references(analysis.trace());
  return scans;
}

Scan nearest_scan(const std::vector<Scan>& scans, const Moment& moment) {
  return *std::ranges::min_element(scans, {}, [&](const Scan& scan) {
    // A mark follows its scan directly, but only once that has taken its time.
    const uint64_t events = distance_between(scan.moment.position, moment.position);
    return std::pair(events <= 1 ? 0 : distance_between(scan.moment.time, moment.time), events);
  });
}

std::string name_of(const Scan& scan, Analysis& analysis) {
  if (scan.reason == logformat::Residency::Reason::exit) {
    return analysis.name_of(analysis.overview().processes[index_of(scan.moment.process)].exit);
  }
  const std::string name = analysis.name_of(scan.moment);
  return name.starts_with("mark:") ? name : format_duration(scan.moment.time);
}

bool is_at(const Scan& scan, const Moment& moment, Analysis& analysis) {
  if (scan.moment.process != moment.process) return false;
  return analysis.trace().quality().inspected || distance_between(scan.moment.position, moment.position) <= 1 ||
         name_of(scan, analysis) == analysis.name_of(moment);
}

bool is_same_heap(const Scan& one, const Scan& other) {
  // Enough for printing a result and ending.
  constexpr uint64_t kFewEvents = 32, kFewBytes = 64 * kKiB;
  return distance_between(one.moment.position, other.moment.position) <= kFewEvents &&
         distance_between(one.bytes, other.bytes) < kFewBytes;
}

void visit_graphs(Analysis& analysis, const std::vector<Scan>& scans,
                  FunctionRef<void(size_t, const ReferenceGraph&)> visit) {
  const Trace& trace = analysis.trace();
  if (trace.quality().inspected) {
    for (size_t index = 0; index < scans.size(); ++index) visit(index, load_graph(trace, scans[index].index, nullptr));
    return;
  }
  std::vector<Moment> moments;
  moments.reserve(scans.size());
  for (const Scan& scan : scans) moments.push_back(scan.moment);
  analysis.visit(moments, [&](size_t index, const HeapLayout& heap) {
    visit(index, load_graph(trace, scans[index].index, &heap));
  });
}

}  // namespace mprofiler::analyzer
