// What resources, wakers and call paths are called in every output.
#pragma once

#include "analyzer/analysis/waits/lock_sites.h"

namespace mprofiler::analyzer {

// "futex", "join", "pipe", "socket", "epoll", "poll", "disk", "sleep", "child", "signal", "file", "lock" or "other".
const char* kind_of(const WaitResource& resource);
bool is_arena_lock(const WaitResource& resource);
// "thread", "timeout" and so on.
const char* name_of(WaitRow::Ending ending);
const char* name_of(logformat::WaitProcess::Role role);

class WaitNames {
 public:
  // All three must outlive this. It may replay the trace, to name locks in heap blocks.
  WaitNames(Analysis& analysis, const WaitTrace& waits, const WaitTally& tally);

  const WaitTrace& waits() const { return waits_; }
  const WaitTally& tally() const { return tally_; }
  const Analysis& analysis() const { return analysis_; }

  // Tells it from every other in the trace: "lock", "tcp 127.0.0.1:5432 -> 127.0.0.1:40112".
  std::string exact(ResourceId id) const;
  // Holds no address, inode or ephemeral port, so that it is the same in another run. `own` is the process that waits.
  std::string stable(ResourceId id, WaitProcessId own) const;
  // `exact` as it reads after "on".
  std::string in_sentence(ResourceId id) const;
  // Null unless it is a futex in a traced heap block.
  const LockSite* lock_site(ResourceId id) const;

  // The innermost named functions outside the standard libraries: "take (a.c:3) < work < main". May be empty.
  const std::string& call_path(StackId stack) const;

 private:
  std::string futex_name(ResourceId id, bool is_exact) const;
  std::string peer_names(ResourceId id, WaitProcessId own) const;

  const Analysis& analysis_;
  const WaitTrace& waits_;
  const WaitTally& tally_;
  std::map<ResourceId, LockSite> lock_sites_;
  std::map<std::pair<WaitProcessId, uint64_t>, WaitThreadId> threads_by_tid_;
  mutable std::map<StackId, std::string> call_paths_;
};

}  // namespace mprofiler::analyzer
