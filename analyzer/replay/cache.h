// The overview and checkpoints of a large trace, in one file beside its log. It only saves time: if it is missing,
// damaged, unwritable, or from another file or build, every answer is the same.
#pragma once

#include "analyzer/replay/overview.h"

namespace mprofiler::analyzer {

struct Checkpoint {
  ProcessId process{};
  uint64_t position = 0;
  uint64_t offset = 0;  // in the file
};

class Cache {
 public:
  // Null if there is no valid one.
  static std::unique_ptr<Cache> open(const Trace& trace);

  const Overview& overview() const { return overview_; }
  // The last one of the process at or before `position`, or null.
  const Checkpoint* last_before(ProcessId process, uint64_t position) const;
  // Null if it is damaged. The file is then removed, so that the next run writes it anew.
  std::unique_ptr<ReplayedProcess> load(const Checkpoint& checkpoint) const;

 private:
  friend class CacheWriter;

  const Trace* trace_ = nullptr;
  std::string path_;  // empty for a temporary file
  Descriptor file_;
  uint32_t key_ = 0;
  Overview overview_;
  std::vector<Checkpoint> checkpoints_;  // by position
};

// Watches a pass over the whole trace. The file appears with commit(), whole or not at all.
class CacheWriter : public Observer {
 public:
  // A process gets a checkpoint every `spacing` of its events, or less often if its heap is large. If the cache is not
  // to be kept, or cannot be, some go into a temporary file without a name, to spare this run a second pass.
  CacheWriter(const Trace& trace, uint64_t spacing, bool keep);
  ~CacheWriter() override;

  void on_event(const Step& step) override;
  // Null after a failure.
  std::unique_ptr<Cache> commit(const Overview& overview);

 private:
  void open_draft();
  uint64_t spacing_for(uint64_t blocks) const;
  void save(const Step& step);
  void give_up();

  std::unique_ptr<Cache> cache_ = std::make_unique<Cache>();
  std::string draft_path_;
  uint64_t spacing_;
  std::unique_ptr<Archive> archive_;  // null after a failure
  std::vector<uint64_t> last_saved_;  // by process, in its own events
};

}  // namespace mprofiler::analyzer
