#include "analyzer/analysis/faults/fault_owners.h"

#include <algorithm>
#include <deque>

namespace mprofiler::analyzer {
namespace {

using logformat::StackSample;

// An allocator faults a page in when it writes the header behind a new block, so a block just below the page counts
// too.
bool shares_page(Range extent, uint64_t address) {
  constexpr uint64_t kNextHeader = 16;
  return extent.start < page_floor(address) + page_size() && extent.end + kNextHeader > page_floor(address);
}

// The live block that holds the address, else the one below it, else one above it on the same page.
const Block* owner_in(const BlockMap& blocks, uint64_t address) {
  for (const uint64_t limit : {address + 1, page_floor(address) + page_size()}) {
    const Block* block = blocks.before(limit);
    // The entry below may be a freed block on the same page as a live one.
    if (block != nullptr && !block->live()) block = blocks.last_live_in({minus_or_zero(address, page_size()), limit});
    if (block != nullptr && shares_page(block->extent(), address)) return block;
  }
  return nullptr;
}

// A fault is looked up at its process's next event, since the allocator itself faults before it returns the block.
// Events have coarse times, which can put a release before a fault that preceded it; such blocks are kept for a while.
class FaultOwners final : public Observer {
 public:
  FaultOwners(const Trace& trace, std::vector<StackSample> faults) : trace_(trace) {
    std::ranges::sort(faults, std::greater(), &StackSample::time);
    for (const StackSample& fault : faults) processes_[fault.pid].coming.push_back(fault);
  }

  void on_event(const Step& step) override {
    if (step.process.id() != recent_id_) {
      const auto found = processes_.find(trace_.process(step.process.id()).pid);
      recent_ = found != processes_.end() ? &found->second : nullptr;
      recent_id_ = step.process.id();
    }
    if (recent_ == nullptr) return;
    Process& process = *recent_;
    if (step.event.kind != EventKind::pool_allocate && step.event.kind != EventKind::pool_release) {
      remember_released(process, step);
    }
    if (!process.waiting.empty()) retry(process, step);
    for (; !process.coming.empty() && process.coming.back().time < step.event.time; process.coming.pop_back()) {
      const StackSample& fault = process.coming.back();
      const std::optional<StackId> owner = owner_of(fault, process, step.process, step.released);
      owner || ends_call(step.event, fault) ? count(fault, owner) : process.waiting[fault.tid].push_back(fault);
    }
  }

  std::vector<FaultShare> result() {
    for (const auto& [pid, process] : processes_) {
      for (const auto& [tid, faults] : process.waiting) {
        for (const StackSample& fault : faults) count(fault, std::nullopt);
      }
      for (const StackSample& fault : process.coming) count(fault, std::nullopt);
    }
    std::vector<FaultShare> shares;
    shares.reserve(counts_.size());
    for (const auto& [stacks, faults] : counts_) shares.push_back({stacks.first, stacks.second, faults});
    return shares;
  }

 private:
  static constexpr uint64_t kStampError = 2'000'000, kLongestCall = 1'000'000'000;
  static constexpr size_t kMostReleased = 1024;

  struct Released {
    Block block;
    uint64_t time = 0;
  };
  struct Process {
    std::vector<StackSample> coming;                                  // the next one last
    absl::flat_hash_map<uint32_t, std::vector<StackSample>> waiting;  // for the end of their thread's next call
    std::deque<Released> released;
  };

  // A call can move the break first, and a realloc copies its block after the release.
  bool ends_call(const Event& event, const StackSample& fault) const {
    if (event.kind == EventKind::brk || (event.kind == EventKind::release && event.call == Call::realloc)) return false;
    return comes_from_target(event.kind) && trace_.thread(event.thread).tid == fault.tid;
  }

  static void remember_released(Process& process, const Step& step) {
    if (step.released.empty() || process.coming.empty() || process.coming.back().time > step.event.time + kStampError)
      return;
    for (const Block& block : step.released) process.released.push_back({block, step.event.time});
    while (process.released.size() > kMostReleased) process.released.pop_front();
  }

  void retry(Process& process, const Step& step) {
    const auto waiting = process.waiting.find(trace_.thread(step.event.thread).tid);
    if (waiting == process.waiting.end() || !ends_call(step.event, waiting->second.front())) return;
    for (const StackSample& fault : waiting->second) {
      const bool was_in_call = step.event.time < fault.time + kLongestCall;
      count(fault, was_in_call ? owner_of(fault, process, step.process, {}) : std::nullopt);
    }
    process.waiting.erase(waiting);
  }

  static std::optional<StackId> owner_of(const StackSample& fault, const Process& process,
                                         const ReplayedProcess& replayed, std::span<const Block> just_released) {
    if (fault.address >= kAllAddresses.end) return std::nullopt;
    const Block* live = owner_in(replayed.live().heap(), fault.address);
    if (live != nullptr && live->extent().contains(fault.address)) return live->stack;
    for (const Block& block : just_released) {
      if (block.extent().contains(fault.address)) return block.stack;
    }
    for (auto old = process.released.rbegin(); old != process.released.rend() && old->time + kStampError > fault.time;
         ++old) {
      if (old->block.extent().contains(fault.address)) return old->block.stack;
    }
    if (live != nullptr) return live->stack;
    if (const Block* object = owner_in(replayed.objects().live().heap(), fault.address)) return object->stack;
    const Block* mapping = replayed.live().mappings().before(fault.address + 1);
    return mapping != nullptr && mapping->live() && fault.address < mapping->end() ? std::optional(mapping->stack)
                                                                                   : std::nullopt;
  }

  void count(const StackSample& fault, std::optional<StackId> owner) { counts_[{fault.stack, owner}] += fault.weight; }

  const Trace& trace_;
  std::map<uint32_t, Process> processes_;
  std::optional<ProcessId> recent_id_;
  Process* recent_ = nullptr;
  std::map<std::pair<StackId, std::optional<StackId>>, uint64_t> counts_;
};

}  // namespace

std::vector<FaultShare> attribute_faults(Analysis& analysis, const Scope& scope) {
  constexpr size_t kMostFaults = 20'000'000;
  const Trace& trace = analysis.trace();
  std::vector<StackSample> faults;
  bool has_any = false;
  trace.log().for_each<StackSample>([&](const StackSample& sample) {
    if (sample.type != StackSample::Type::fault) return;
    if (!trace.stacks().contains(sample.stack)) throw logformat::FormatError("a sample names an unknown stack");
    has_any = true;
    if (sample.time < scope.from.time || sample.time > scope.to.time || (scope.pid && sample.pid != *scope.pid)) return;
    if (faults.size() == kMostFaults)
      throw Unsupported("the trace has too many fault samples; select a part with --from and --to");
    faults.push_back(sample);
  });
  if (!has_any) throw Unsupported("the trace has no samples of page faults; record with --faults");
  FaultOwners owners(trace, std::move(faults));
  if (trace.quality().traces_allocations) analysis.replay({&owners});
  return owners.result();
}

}  // namespace mprofiler::analyzer
