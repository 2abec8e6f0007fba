#include "analyzer/references/growth.h"

#include <fmt/core.h>

#include <set>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

// Threads have other ids in another run.
std::string key_of_root(const ReferenceGraph::Root& root) {
  return fmt::format("{}\n{}\n{}\n{}\n", static_cast<int>(root.kind), root.name, base_name(root.module),
                     root.thread_name);
}

std::string reach_key_of(const ReferenceGraph::Root& root) {
  return root.kind >= ReferenceGraph::Root::Kind::frame ? "" : key_of_root(root);
}

template <class Value>
Value value_or_zero(const std::map<std::string, Value>& values, const std::string& key) {
  const auto found = values.find(key);
  return found != values.end() ? found->second : Value{};
}

// An old leak is large, so a short recording adds only a small share to it.
bool climbs_evenly(const Holder& holder, const HolderSizes& first, const HolderSizes& second,
                   const HolderSizes& third) {
  constexpr int64_t kLeastStep = 64 * kKiB, kMostUneven = 4;
  const int64_t one = second.growth_since(first, holder), other = third.growth_since(second, holder);
  return std::min(one, other) >= std::max(kLeastStep, std::max(one, other) / kMostUneven) &&
         first.size_of(holder).blocks < second.size_of(holder).blocks &&
         second.size_of(holder).blocks < third.size_of(holder).blocks;
}

}  // namespace

HolderSizes::HolderSizes(const std::vector<Holder>& holders) {
  for (const Holder& holder : holders) {
    Size& size = sizes_[key_of(holder)];
    size.bytes += holder.retained_bytes;
    size.blocks += holder.retained_blocks;
    for (const ReferenceGraph::Root& root : holder.roots) reach_[reach_key_of(root)] += holder.retained_bytes;
  }
}

std::string HolderSizes::key_of(const Holder& holder) {
  std::multiset<std::string> keys;
  for (const ReferenceGraph::Root& root : holder.roots) keys.insert(key_of_root(root));
  std::string all = holder.has_more_roots ? "+" : "";
  for (const std::string& key : keys) all += key;
  return all;
}

HolderSizes::Size HolderSizes::size_of(const Holder& holder) const { return value_or_zero(sizes_, key_of(holder)); }

int64_t HolderSizes::growth_since(const HolderSizes& earlier, const Holder& holder) const {
  const auto change = static_cast<int64_t>(size_of(holder).bytes - earlier.size_of(holder).bytes);
  int64_t least = std::min<int64_t>(change, 0), most = std::max<int64_t>(change, 0);
  for (const ReferenceGraph::Root& root : holder.roots) {
    const std::string key = reach_key_of(root);
    const auto reach = static_cast<int64_t>(value_or_zero(reach_, key) - value_or_zero(earlier.reach_, key));
    least = std::max(least, std::min<int64_t>(reach, 0));
    most = std::min(most, std::max<int64_t>(reach, 0));
  }
  return least + most;
}

bool is_notable_growth(int64_t growth, uint64_t bytes) {
  // Stale pointers alone move a holder by some tenths of a percent.
  constexpr uint64_t kLeastBytes = 64 * kKiB, kLeastShare = 50;
  return growth > 0 && static_cast<uint64_t>(growth) >= std::max(kLeastBytes, bytes / kLeastShare);
}

std::vector<Scan> scans_for_growth(const std::vector<Scan>& scans, const Scan& scan, uint64_t start_time) {
  // An idle time at the end shows nothing, so it does not count.
  uint64_t end_time = scan.moment.time;
  std::vector<Scan> earlier;
  for (const Scan& other : scans) {
    if (other.moment.position >= scan.moment.position) break;
    if (is_same_heap(other, scan)) {
      end_time = std::min(end_time, other.moment.time);
    } else {
      earlier.push_back(other);
    }
  }
  if (earlier.empty()) return {};
  const auto nearest_to = [&](uint64_t time) { return nearest_scan(earlier, {.position = UINT64_MAX, .time = time}); };
  const Scan halfway = nearest_to(start_time / 2 + end_time / 2);
  const uint64_t from = halfway.moment.time, span = minus_or_zero(end_time, from);
  const Scan recent = nearest_to(from + span / 2);
  const bool is_between = recent.moment.time > from + span / 5 && recent.moment.time < end_time - span / 5;
  return is_between ? std::vector{halfway, recent} : std::vector{halfway};
}

void add_growth(std::vector<Holder>& holders, const std::vector<HolderSizes>& earlier) {
  // The recent scan leaves at least a fifth of the time, so steady growth shows twice this much.
  constexpr int64_t kRecentShare = 10;
  if (earlier.empty()) return;
  const HolderSizes now(holders);
  for (Holder& holder : holders) {
    const int64_t bytes = now.growth_since(earlier.front(), holder);
    const uint64_t size = now.size_of(holder).bytes;
    // An array that doubles stands still for most of the time.
    const bool is_array = now.size_of(holder).blocks == earlier.front().size_of(holder).blocks;
    const bool is_recent = is_array || now.growth_since(earlier.back(), holder) >= bytes / kRecentShare;
    // Threads of one name are compared together, and each gets its share.
    const double share = size == 0 ? 1 : static_cast<double>(holder.retained_bytes) / static_cast<double>(size);
    const int64_t own = std::llround(share * static_cast<double>(bytes));
    holder.growth = {.bytes = own,
                     .goes_on = (is_recent && is_notable_growth(own, holder.retained_bytes)) ||
                                climbs_evenly(holder, earlier.front(), earlier.back(), now)};
  }
}

}  // namespace mprofiler::analyzer
