// The tracer's end of one ring. The target can write anything into it at any time, so every word is read once and
// every length and index is checked. A ring that makes no sense throws RingDamaged.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <functional>

#include "logformat/ring/shared_memory.h"
#include "tracer/sources/process_image.h"
#include "tracer/sources/rings/live_estimate.h"
#include "tracer/sources/rings/shared_file.h"
#include "tracer/sources/rings/type_samples.h"

namespace mprofiler::tracer {

struct RingDamaged {};

struct RingRequest {
  ring::Type type;
  std::string text;
  std::vector<AnnouncedModule> modules;
  std::optional<logformat::ThreadId> thread;  // that waits for the answer
  uint64_t since = 0;                         // the earliest time at which it can have begun to wait
};

// What the rings of one process have in common.
struct RingContext {
  ProcessImage& image;
  ring::ProcessHeader& header;
  std::optional<LiveEstimate> live;
  absl::flat_hash_set<uint64_t> extra_blocks;           // the live extra samples
  absl::flat_hash_map<uint64_t, bool> sampled_objects;  // the live ones, and whether each is an extra sample
  std::optional<TypeSamples> types;                     // from the first of Python's objects on
  // While it is set, rings are read one after another, and their events go here to be merged later.
  std::optional<logformat::EventRuns> runs;
  std::vector<std::pair<uint64_t, logformat::Event>> breaks;  // with their orders; each depends on the one before
  bool is_sampled = false;
  uint64_t now = 0;  // of this round; no event is later
  uint64_t previous_round = 0;
  uint64_t events = 0;
  uint64_t allocations = 0;

  // Logs a long wait for the tracer, which the analysis would otherwise take for a pause of the program's own.
  void note_stall(uint64_t start, uint64_t end) const;
};

class RingReader {
 public:
  RingReader(boost::interprocess::mapped_region memory, RingContext& context);

  // The order of the newest committed event, unless that has been read.
  std::optional<uint64_t> newest_unread_order() const;
  // Makes the records committed so far readable. Gives the number of their words.
  uint32_t refresh();

  // Reads up to the next event and gives its order.
  std::optional<uint64_t> next_order();

  enum class Stop { done, undecided_call };
  // Adds the events up to `last_order` to the log. It stops before the release of a realloc that has not returned,
  // unless it `assumes_success`.
  Stop read_events(uint64_t last_order, bool assumes_success);

  // Lets the writer reuse what was read.
  void release_space();
  // Drops all that is in the ring, and lets a waiting writer go on.
  void discard();

  uint64_t shared_writes() const { return header_.shared_writes; }

  bool has_request() const { return request_.has_value(); }
  RingRequest take_request() { return *std::exchange(request_, std::nullopt); }
  void answer_request();

 private:
  uint64_t word(uint32_t offset) const {
    return __atomic_load_n(&words_[(position_ + offset) & mask_], __ATOMIC_RELAXED);
  }
  uint32_t available() const { return end_ - position_; }
  std::string bytes(uint32_t offset, uint32_t length) const;
  std::string text(uint32_t offset, uint32_t length) const;
  logformat::StackId stack_in(uint64_t slot) const;

  void read_unordered(uint64_t first);
  void advance_time(uint64_t time);
  void read_frames(uint32_t length);
  bool is_decided(uint32_t length, bool assumes_success, bool& has_failed);
  bool read_rare_event(uint64_t first, uint64_t order, bool assumes_success);
  void add(const logformat::Event& event, uint64_t order);
  void add_tracked(const logformat::Event& event);
  void add_sampled(logformat::Event event);
  void read_python_code();
  void add_object_event(logformat::Event event);

  boost::interprocess::mapped_region memory_;
  RingContext& context_;
  ring::RingHeader& header_;
  const uint64_t* words_;
  uint32_t mask_;
  uint32_t position_ = 0, end_ = 0, released_ = 0;
  uint64_t read_order_ = 0;  // of the last event that was read
  uint64_t order_ = 0;       // from which the next step counts
  bool has_assumed_success_ = false;

  std::optional<logformat::ThreadId> thread_;
  uint64_t time_ = 0;
  std::deque<uint64_t> wakes_;  // when the writer got the room that it waited for, beyond what has been read
  uint32_t pool_ = UINT32_MAX;
  StackPath path_;                                                    // the stack being built
  std::vector<logformat::StackId> stacks_{logformat::StackId::none};  // by slot
  std::string code_bytes_;
  std::vector<PythonCodes::Code*> python_codes_;  // by number
  std::vector<AnnouncedModule> modules_;
  std::optional<RingRequest> request_;
};

}  // namespace mprofiler::tracer
