// Plays a target that writes anything into its rings. The input is a list of commits:
//
//     ring and action: 1 byte   words: 1 byte   the words
//
// Whatever the collector makes of them must also be a log that the reader accepts.
#include <cstring>

#include "logformat/log/log_reader.h"
#include "tracer/sources/rings/fake_process.h"

namespace mprofiler::tracer {
namespace {

void play_commits(Recording& recording, std::string_view input) {
  constexpr uint32_t kRings = 3;
  FakeProcess process(recording, kRings);
  while (input.size() >= 2) {
    const uint8_t action = input[0];
    const uint32_t ring = action % 16 % kRings;
    std::vector<uint64_t> words(std::min<size_t>(static_cast<uint8_t>(input[1]), (input.size() - 2) / 8));
    if (!words.empty()) std::memcpy(words.data(), &input[2], words.size() * 8);
    input.remove_prefix(2 + words.size() * 8);

    if (action >= 0xf0 && !words.empty()) {
      process.header(ring).head = words[0];
      process.header(ring).order = words.back();
    } else {
      process.commit(ring, words);
    }
    if ((action & 16) != 0) process.collector().drain();
  }
  process.collector().finish();
}

// Setting up a log takes far longer than one input, so many share one.
class SharedLog {
 public:
  explicit SharedLog(uint64_t sample_bytes)
      : recording_({.sample_bytes = sample_bytes}, {"fuzz"}, Descriptor(dup(file_.get()))) {}

  Recording& recording() { return recording_; }

  void read_back() {
    recording_.log().flush_and_wait();
    const logformat::LogReader log("/proc/self/fd/" + std::to_string(file_.get()));
    std::array<logformat::Event, 256> events;
    for (const logformat::ChunkInfo& chunk : log.chunks(logformat::kEventChunk)) {
      for (const auto decoder = log.decode_events(chunk); decoder->read(events) != 0;) continue;
    }
  }

 private:
  Descriptor file_{memfd_create("log", MFD_CLOEXEC)};
  Recording recording_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr uint64_t kInputsPerLog = 1000;
  static uint64_t inputs = 0;
  static std::optional<SharedLog> log;
  if (inputs % kInputsPerLog == 0) log.emplace(inputs / kInputsPerLog % 2 * 100);
  play_commits(log->recording(), {data, size});
  if (++inputs % kInputsPerLog == 0) log->read_back();
  return 0;
}

}  // namespace mprofiler::tracer
