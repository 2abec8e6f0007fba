#include "tracer/sources/memory_guard.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/icl/interval_set.hpp>

#include "logformat/support/page_size.h"
#include "logformat/support/units.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

// An allocator's own tables lie apart from its blocks. They take a few MiB, and a few percent of the largest heap.
constexpr uint64_t kLeastUnexplained = 16 << 20;
constexpr uint64_t kPeakPerUnexplained = 4;
// It also has tables for each thread, and the kernel may fill those up to huge pages.
constexpr uint64_t kTablesPerThread = 256 << 10, kHugeTablesPerThread = 4 << 20;
// Only a sanitizer maps this much at once, for its shadow memory, which grows with the program's.
constexpr uint64_t kSmallestShadow = 8ULL << 40;

}  // namespace

struct MemoryGuard::Family {
  boost::icl::interval_set<uint64_t> explained_zones;
  bool needs_baseline = false;
  bool is_settled = false;  // it has been reported, or cannot be judged
};

MemoryGuard::MemoryGuard(pid_t pid, bool is_late) : pid_(pid), family_(std::make_shared<Family>()) {
  family_->needs_baseline = is_late;
}

void MemoryGuard::explain(uint64_t start, uint64_t end) {
  if (start >= end) return;
  family_->explained_zones.add(boost::icl::interval<uint64_t>::closed(start >> kZoneBits, (end - 1) >> kZoneBits));
}

void MemoryGuard::note_new_block(uint64_t address, uint64_t size) {
  const uint64_t first = address >> kZoneBits, last = (address + size) >> kZoneBits;
  const auto slot = [&](uint64_t zone) -> uint32_t& { return recent_zones_[zone % recent_zones_.size()]; };
  if (last - first <= 1 && slot(first) == first && slot(last) == last) return;
  explain(address, address + size + 1);
  slot(first) = static_cast<uint32_t>(first);
  slot(last) = static_cast<uint32_t>(last);
}

void MemoryGuard::note(const logformat::Event& event) {
  if (event.kind == logformat::EventKind::allocate) note_block(event.address, event.usable);
  if (event.kind == logformat::EventKind::thread_create) explain(event.address, event.address + 1);
  if (event.kind != logformat::EventKind::map) return;
  explain(event.address, event.address + event.size);
  if (event.usable == 0) mapped_bytes_ += event.size;
}

// A sample may not know the stack of a thread that has never allocated.
void MemoryGuard::explain_stacks(const logformat::Residency& sample) {
  for (const pid_t tid : live_threads_of(pid_)) {
    const uint64_t top = address_in_descriptor(tid).value_or(0);
    const auto mapping = std::ranges::upper_bound(sample.mappings, top, {}, &logformat::Mapping::end);
    if (mapping != sample.mappings.end()) explain(mapping->start, top);
  }
}

MemoryGuard::BytesByZone MemoryGuard::unexplained_in(const logformat::Residency& sample) const {
  using Type = logformat::Mapping::Type;
  BytesByZone zones;
  uint64_t zone = UINT64_MAX;
  bool is_explained = false;
  for (const logformat::Mapping& mapping : sample.mappings) {
    if (mapping.type != Type::anonymous && mapping.type != Type::brk_heap) continue;
    uint64_t end = mapping.start;
    for (size_t run = 0; run + 1 < mapping.runs.size(); run += 2) {
      uint64_t start = end + mapping.runs[run] * page_size();
      end = start + mapping.runs[run + 1] * page_size();
      for (; start < end; start = (zone + 1) << kZoneBits) {
        if (std::exchange(zone, start >> kZoneBits) != start >> kZoneBits) {
          is_explained = boost::icl::contains(family_->explained_zones, zone);
        }
        if (!is_explained) zones[zone] += std::min(end, (zone + 1) << kZoneBits) - start;
      }
    }
  }
  return zones;
}

uint64_t MemoryGuard::still_unexplained(const BytesByZone& zones) const {
  uint64_t total = 0;
  for (const auto& [zone, bytes] : zones) total += boost::icl::contains(family_->explained_zones, zone) ? 0 : bytes;
  return total;
}

uint64_t MemoryGuard::tolerance() const { return std::max(kLeastUnexplained, peak_rss_ / kPeakPerUnexplained); }

void MemoryGuard::examine(const logformat::Residency& sample,
                          const std::function<std::optional<logformat::Residency>()>& sample_again) {
  peak_rss_ = std::max(peak_rss_, sample.rss_anon);
  const bool is_baseline = std::exchange(family_->needs_baseline, false);
  for (const logformat::Mapping& mapping : sample.mappings) {
    // An earlier sample may have taken the stack of a thread that had ended for something else.
    if (is_baseline || mapping.type == logformat::Mapping::Type::stack) explain(mapping.start, mapping.end);
    if (mapping.end - mapping.start >= kSmallestShadow && !mapping.runs.empty()) family_->is_settled = true;
  }
  if (family_->is_settled || sample.rss_anon <= kLeastUnexplained) return;
  const BytesByZone first = unexplained_in(sample);
  // A closer look costs another sample, so a periodic one must be a quarter worse than the worst so far.
  const uint64_t worst = still_unexplained(suspects_);
  const bool is_periodic = sample.reason == logformat::Residency::Reason::periodic;
  const uint64_t to_beat = std::max(tolerance(), is_periodic ? worst + worst / 4 : worst);
  if (still_unexplained(first) <= to_beat) return;
  explain_stacks(sample);
  if (still_unexplained(first) <= to_beat) return;

  // A thread that ended before it was asked has given up its stack by now.
  const auto again = sample_again();
  if (!again) return;
  suspects_ = unexplained_in(*again);
  std::erase_if(suspects_, [&](const auto& suspect) { return !first.contains(suspect.first); });
  // Locking makes all that an allocator has reserved resident.
  allowance_ = most_threads_ * kTablesPerThread + std::min(again->huge, most_threads_ * kHugeTablesPerThread) +
               status_number(living_id_of(pid_), "VmLck").value_or(0);
}

std::optional<std::string> MemoryGuard::conclude() {
  const uint64_t bytes = still_unexplained(suspects_);
  if (bytes <= tolerance() + allowance_ || std::exchange(family_->is_settled, true)) return std::nullopt;
  return fmt::format(
      "held at least {} of anonymous memory that no recorded call or mapping explains; it probably has an allocator "
      "that mprofiler does not know, or makes its own mmap system calls",
      format_size(bytes));
}

}  // namespace mprofiler::tracer
