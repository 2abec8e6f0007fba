// The replay and its analysis against a naive model.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "analyzer/analysis/snapshot.h"
#include "analyzer/analysis/usage.h"
#include "analyzer/testing/random_program.h"

namespace mprofiler::analyzer {
namespace {

std::vector<uint64_t> lines_of(const Ledger& ledger) {
  return {ledger.rss_anon, ledger.live,  ledger.overhead, ledger.pinned,
          ledger.retained, ledger.other, ledger.untouched};
}

std::map<uint32_t, uint64_t> bytes_by_stack(const std::map<uint64_t, RandomProgram::Allocation>& blocks) {
  std::map<uint32_t, uint64_t> bytes;
  for (const auto& entry : blocks) {
    if (entry.second.size != 0) bytes[index_of(entry.second.stack)] += entry.second.size;
  }
  return bytes;
}

std::map<uint32_t, uint64_t> bytes_by_stack(const Profile& profile) {
  std::map<uint32_t, uint64_t> bytes;
  for (const StackWeight& entry : profile.stacks) bytes[index_of(entry.stack)] = entry.weight;
  return bytes;
}

class WasteAuditor : public Observer {
 public:
  void on_event(const Step& step) override {
    const uint64_t measured = measure_usage(step.process.layout()).ledger.waste();
    RC_ASSERT(step.process.pages().waste() == measured);
    most = std::max(most, measured);
  }
  uint64_t most = 0;
};

RC_GTEST_PROP(Replay, AgreesWithANaiveModel, (uint64_t seed)) {
  logformat::RecordingStart start = TraceBuilder::usual_start();
  start.page_size = *rc::gen::element<uint32_t>(4 * kKiB, 16 * kKiB, 64 * kKiB);
  TraceBuilder trace(start);
  RandomProgram program(trace, seed);
  std::vector<Ledger> expected;
  for (int step = 1; step <= 256; ++step) {
    program.step();
    if (step % 64 == 0) expected.push_back(program.mark(std::to_string(expected.size())));
  }
  Analysis analysis(trace.finish());
  UsageObserver usage(analysis.trace());
  WasteAuditor auditor;
  analysis.replay({&usage, &auditor});

  RC_ASSERT(analysis.overview().totals.peak_live_bytes == program.peak());
  RC_ASSERT(bytes_by_stack(usage.profile(Metric::peak)) == bytes_by_stack(program.live_at_peak()));
  RC_ASSERT(bytes_by_stack(usage.profile(Metric::unfreed)) == bytes_by_stack(program.live()));
  const Snapshot worst = take_snapshot(analysis, analysis.resolve({MomentSpec::Kind::worst}));
  RC_ASSERT(worst.usage.ledger.waste() >= auditor.most - auditor.most / 50);
  for (size_t mark = 0; mark < expected.size(); ++mark) {
    const Snapshot snapshot =
        take_snapshot(analysis, analysis.resolve(MomentSpec::parse("mark:" + std::to_string(mark))));
    RC_ASSERT(lines_of(snapshot.usage.ledger) == lines_of(expected[mark]));
    RC_ASSERT(snapshot.blame.waste.total == expected[mark].waste());
  }
}

}  // namespace
}  // namespace mprofiler::analyzer
