// Writes the trace of a made-up program with a first-fit heap, and keeps its true state in the plainest way.
#pragma once

#include <random>

#include "analyzer/layout/ledger.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {

class RandomProgram {
 public:
  struct Allocation {
    uint64_t size = 0;
    StackId stack = StackId::none;
    Range extent;
  };

  RandomProgram(TraceBuilder& trace, uint64_t seed) : trace_(&trace), random_(seed) {}

  void step() {
    // Phases of growth and of release leave every kind of gap.
    const bool growing = steps_++ / 64 % 2 == 0;
    if (live_.empty() || random_() % 10 < (growing ? 8U : 2U)) return allocate();
    const auto victim = std::next(live_.begin(), static_cast<int64_t>(random_() % live_.size()));
    trace_->release(victim->first);
    live_bytes_ -= victim->second.size;
    live_.erase(victim);
  }

  // Sets a mark at which a random part of the heap is resident, and returns the ledger, counted page by page.
  Ledger mark(const std::string& name) {
    std::vector<Range> resident;
    Ledger ledger;
    for (uint64_t page = TraceBuilder::kHeap; page < break_; page += page_size()) {
      uint64_t used = 0, requested = 0;
      for (const auto& [address, block] : live_) {
        used += block.extent.within({page, page + page_size()}).size();
        requested += Range{address, address + block.size}.within({page, page + page_size()}).size();
      }
      if (random_() % 4 == 0) {
        ledger.untouched += requested;
        continue;
      }
      resident.push_back({page, page + page_size()});
      ledger.rss_anon += page_size();
      ledger.live += requested;
      ledger.overhead += used - requested;
      (used == 0 ? ledger.retained : ledger.pinned) += page_size() - used;
    }
    trace_->sample(resident);
    trace_->mark(name);
    return ledger;
  }

  const std::map<uint64_t, Allocation>& live() const { return live_; }
  const std::map<uint64_t, Allocation>& live_at_peak() const { return live_at_peak_; }
  uint64_t peak() const { return peak_; }

 private:
  void allocate() {
    const uint64_t size = random_() % (uint64_t{16} << random_() % 12);
    const uint64_t chunk = TraceBuilder::usable_for(size) + 8;
    uint64_t start = TraceBuilder::kHeap + 8;
    for (const auto& entry : live_) {
      if (entry.second.extent.start - start >= chunk) break;
      start = entry.second.extent.end;
    }
    if (start + chunk > break_)
      trace_->brk(std::exchange(break_, page_ceil(start + chunk) + page_size()),
                  page_ceil(start + chunk) + page_size());
    const StackId stack = trace_->stack({"site" + std::to_string(random_() % 5), "main"});
    trace_->allocate(start + 8, size, stack);
    live_[start + 8] = {size, stack, {start, start + chunk}};
    live_bytes_ += size;
    if (live_bytes_ > peak_) std::tie(peak_, live_at_peak_) = std::tie(live_bytes_, live_);
  }

  TraceBuilder* trace_;
  std::mt19937_64 random_;
  std::map<uint64_t, Allocation> live_, live_at_peak_;
  uint64_t break_ = TraceBuilder::kHeap;
  uint64_t steps_ = 0, live_bytes_ = 0, peak_ = 0;
};

}  // namespace mprofiler::analyzer
