// Feeds the tracer from 64 prepared rings, as a process on 64 cores would, and prints how fast it takes them in.
//
// Only the session's thread cannot be spread over cores, so its own time gives the rate that a large machine allows.
#include <fmt/core.h>

#include <random>

#include "tracer/sources/rings/fake_process.h"

namespace mprofiler::tracer {
namespace {

constexpr uint32_t kRings = 64, kRounds = 20;
// Nearly all that the smallest rings hold.
constexpr uint32_t kWordsOfSmallRing = ring::kSmallRingBytes / sizeof(uint64_t) * 9 / 10;

// Each thread allocates and frees in a heap of its own. Those with larger rings get further ahead of the tracer.
class Threads {
 public:
  explicit Threads(FakeProcess& process) : process_(process) {
    for (uint32_t ring = 0; ring < kRings; ++ring) {
      process.commit(ring, {ring::first_word(ring::Type::thread, 3), 1000 + ring, 0});
    }
  }

  void fill_rings() {
    constexpr uint32_t kWordsPerCall = ring::kReleaseWords + ring::kAllocateWords, kBlocks = 5000;
    std::vector<uint32_t> turns;
    for (uint32_t ring = 0; ring < kRings; ++ring) {
      const size_t share = std::min(ring::ring_bytes(ring), ring::kMediumRingBytes) / ring::kSmallRingBytes;
      turns.insert(turns.end(), share * kWordsOfSmallRing / kWordsPerCall, ring);
    }
    std::ranges::shuffle(turns, random_);
    for (const uint32_t ring : turns) {
      const uint64_t address = (uint64_t{ring} + 1) << 26 | random_() % kBlocks * 128;
      const auto first_word = [](ring::Type type, logformat::Call call) {
        return ring::first_word(type, ring::pack_details(call, {}, 0));
      };
      process_.commit_at(ring, ++order_, {first_word(ring::Type::release, logformat::Call::free), address});
      process_.commit_at(ring, ++order_,
                         {first_word(ring::Type::allocate, logformat::Call::malloc), address, random_() % 128 << 32});
    }
  }

 private:
  FakeProcess& process_;
  std::mt19937_64 random_{1};
  uint64_t order_ = 0;
};

void measure(const char* title, bool needs_each_event_in_turn) {
  Recording recording({}, {"benchmark"}, Descriptor(memfd_create("log", MFD_CLOEXEC)));
  FakeProcess process(recording, kRings, needs_each_event_in_turn);
  Threads threads(process);
  uint64_t own = 0, all = 0;
  for (uint32_t round = 0; round < kRounds; ++round) {
    threads.fill_rings();
    const uint64_t own_start = read_clock(CLOCK_THREAD_CPUTIME_ID), all_start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    process.collector().drain();
    recording.log().flush_and_wait();
    own += read_clock(CLOCK_THREAD_CPUTIME_ID) - own_start;
    all += read_clock(CLOCK_PROCESS_CPUTIME_ID) - all_start;
  }
  const auto events = static_cast<double>(process.collector().events());
  fmt::print("{}: {:.1f} ns of CPU for each event, {:.1f} of them on the session's thread: {:.0f} million a second\n",
             title, static_cast<double>(all) / events, static_cast<double>(own) / events,
             events / static_cast<double>(own) * 1e3);
}

}  // namespace
}  // namespace mprofiler::tracer

int main() {
  mprofiler::tracer::measure("64 rings, merged on other cores", false);
  mprofiler::tracer::measure("64 rings, each event in its turn", true);
}
