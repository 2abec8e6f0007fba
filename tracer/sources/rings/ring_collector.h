// Merges the rings of one process image into the log, by the orders of their events.
//
// A round first finds the newest committed order, and only then looks at what each ring holds. An event up to that
// order which is still uncommitted then belongs to a call that has not released its block or returned it yet, so
// nothing can depend on it, and it may follow in a later round. No round ever waits for a thread, except for the
// outcome of a realloc, and for that only briefly.
//
// When many threads have got far ahead, the collector only copies their events out, and leaves merging and encoding
// to other cores.
#pragma once

#include <deque>

#include "tracer/sources/rings/ring_reader.h"

namespace mprofiler::tracer {

class RingCollector {
 public:
  // With `estimates_live_bytes`, live_bytes() works. Throws Error.
  RingCollector(ProcessImage& image, bool estimates_live_bytes);
  ~RingCollector();

  const Descriptor& memory() const { return file_.descriptor(); }
  ring::DetourRequest& detour_request() { return context_.header.detours; }
  uint64_t events() const { return context_.events; }
  uint64_t allocations() const { return context_.allocations; }
  uint64_t live_bytes() const { return context_.live ? context_.live->bytes() : 0; }

  // One round.
  void drain();
  // Returns when all that was committed before the call is in the log.
  void catch_up();
  // The process has ended or been told to stop: takes in the rest, and reports what was lost.
  void finish();
  bool has_unread_events();

  // Calls `serve` for each thread that waits, with all earlier events in the log, and then lets the thread go on.
  void serve_requests(const std::function<void(const RingRequest&)>& serve);

 private:
  std::optional<uint64_t> find_horizon();
  void hand_off_backlog(uint64_t horizon, bool is_final);
  void hand_off_events(uint64_t last_order, size_t expected_events, bool is_final);
  bool merge(std::optional<uint64_t> horizon, bool is_final);
  bool merge_guarded(std::optional<uint64_t> horizon, bool is_final);
  void give_up(const std::string& reason);

  SharedFile file_;
  boost::interprocess::mapped_region header_;
  RingContext context_;
  std::deque<RingReader> rings_;
  std::vector<std::pair<uint64_t, RingReader*>> heap_;
  std::optional<std::pair<uint64_t, uint64_t>> undecided_;  // the order that merging is stuck at, and since when
  bool has_given_up_ = false;
};

}  // namespace mprofiler::tracer
