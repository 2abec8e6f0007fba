// The shapes of MemProfiler's JSON files, as docs/memprofiler.md lists them. All are streamed.
#pragma once

#include "analyzer/commands/memprofiler/brk_run.h"
#include "analyzer/commands/memprofiler/json_folder.h"

namespace mprofiler::analyzer {

// Sorted, disjoint ranges of offsets from the brk base. None means everything.
using FocusRegions = std::vector<Range>;

// The offsets that an entry touches; a block below the brk base has none.
Range offsets_of(const JournalEntry& entry, uint64_t brk_base);
bool in_focus(Range offsets, const FocusRegions& focus);

// Some of a journal's entries.
struct EventSelection {
  Range indexes;
  FocusRegions focus;
  bool with_ratios = true;
  bool only_brk = false;
  uint64_t known_until = UINT64_MAX;  // a later release is not named
};

class JsonShapes {
 public:
  // Both must outlive this. `depth` is how many frames of a stack are kept.
  JsonShapes(const BrkRun& run, const Stacks& stacks, size_t depth);

  void write_frames(JsonWriter& json) const;
  void write_fragmentation(JsonWriter& json) const;
  void write_events(JsonWriter& json, const EventSelection& selection) const;
  void write_flame(JsonWriter& json) const;
  static void write_layout(JsonWriter& json, const BrkHeap& heap, const Json& timestamp, const FocusRegions& focus);

  // About what one event takes in a file.
  uint64_t bytes_per_event() const;

 private:
  std::vector<LocationId> frames_of(StackId stack) const;
  std::string event_row(const JournalEntry& entry, const EventSelection& selection) const;

  const BrkRun* run_;
  const Stacks* stacks_;
  size_t depth_;
  absl::flat_hash_map<StackId, std::string> paths_;  // each stack's frame ids, as JSON
};

}  // namespace mprofiler::analyzer
