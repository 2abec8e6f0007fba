// Gives frames and stacks their ids in the log, once each for the whole recording. Thread-safe.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "logformat/support/huge_page_allocator.h"
#include "tracer/symbols/module_files.h"

namespace mprofiler::tracer {

class Symbolizer;

// A stack that is built from its outermost frame inwards. It and each of its callers is known by a 64-bit hash, so that
// one lookup finds it: among ten million of them, the chance of any mix-up is 3 in a million.
class StackPath {
 public:
  // It only counts towards the depth.
  static constexpr auto kLeftOut = static_cast<logformat::FrameId>(UINT32_MAX);

  size_t depth() const { return steps_.size(); }

  // Keeps the `kept` outermost frames, and adds frame(0) to frame(count - 1).
  template <class Frame>
  void replace_inner(size_t kept, size_t count, const Frame& frame) {
    steps_.resize(kept + count);
    uint64_t hash = kept != 0 ? steps_[kept - 1].hash : 0;
    Step* const added = steps_.data() + kept;
    for (size_t index = 0; index < count; ++index) {
      const logformat::FrameId id = frame(index);
      if (id != kLeftOut) hash = extend(hash, id);
      added[index] = {hash, id};
    }
  }

 private:
  friend class StackInterner;

  struct Step {
    uint64_t hash;
    logformat::FrameId frame;
    logformat::StackId id = logformat::StackId::none;  // unless it has been looked up
  };

  static uint64_t extend(uint64_t caller, logformat::FrameId frame) {
    // The first factor keeps small numbers of the frame and of the caller from adding up to the same.
    const uint64_t sum = caller + (index_of(frame) + 1ULL) * 0xD1B54A32D192ED03ULL;
    const auto product = static_cast<__uint128_t>(sum) * 0x9E3779B97F4A7C15ULL;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }

  std::vector<Step> steps_;
};

class StackInterner {
 public:
  StackInterner(logformat::LogWriter& log, Symbolizer& symbolizer) : log_(log), symbolizer_(symbolizer) {}

  // `address` is a virtual address of the file. A new frame is queued for the symbolizer.
  logformat::FrameId code_frame(const ModuleFile& module, uint64_t address);
  logformat::FrameId kernel_frame(uint64_t address);
  // A frame of any other type. `is_new`, if given, says whether this call made it.
  logformat::FrameId other_frame(logformat::Frame::Type type, uint64_t address, bool* is_new = nullptr);
  // Of code that lies in no module, so that the same address can be other code in another process.
  logformat::FrameId generated_frame(pid_t pid, uint64_t address);
  // A frame whose name is known at once, and tells it from others.
  logformat::FrameId named_frame(const logformat::Frame& frame, const logformat::SourceLocation& location);

  logformat::StackId push(logformat::StackId caller, logformat::FrameId frame);
  logformat::StackId id_of(StackPath& path);

  // From now on it remembers enough for describe().
  void keep_for_printing() { keeps_for_printing_ = true; }
  // A line for each frame, innermost first.
  std::vector<std::string> describe(logformat::StackId stack);

 private:
  logformat::FrameId intern(const logformat::Frame& frame, const ModuleFile* module, bool& is_new);
  logformat::StackId descend(logformat::StackId caller, std::span<StackPath::Step> steps);

  logformat::LogWriter& log_;
  Symbolizer& symbolizer_;
  std::mutex mutex_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, logformat::FrameId> frames_;
  // By hash. Most nodes come right after their caller, and those are left out: `hashes_` finds them.
  absl::flat_hash_map<uint64_t, logformat::StackId, std::identity, std::equal_to<>,
                      HugePageAllocator<std::pair<const uint64_t, logformat::StackId>>>
      branches_;
  std::vector<uint64_t> hashes_{0};  // by StackId
  std::vector<logformat::StackNode> new_nodes_;
  absl::flat_hash_map<std::tuple<logformat::Frame::Type, uint64_t, std::string, std::string, uint32_t>,
                      logformat::FrameId>
      named_frames_;

  bool keeps_for_printing_ = false;
  std::vector<std::pair<logformat::Frame, const ModuleFile*>> frame_list_;
  std::vector<logformat::StackNode> node_list_;
  absl::flat_hash_map<logformat::FrameId, logformat::SourceLocation> names_;
};

}  // namespace mprofiler::tracer
