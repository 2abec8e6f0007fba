#include "tracer/inspect/glibc/long_lists.h"

#include <absl/container/flat_hash_map.h>

namespace mprofiler::tracer::glibc {
namespace {

// A stretch leads from one marker to the next. The number is prime, so that a regular order of frees meets markers too.
constexpr uint64_t kCandidatesPerMarker = 61;
// What is left of a longer one, such as a loop without a marker, is followed link by link.
constexpr int kLongestStretch = 512;

bool is_marker(uint64_t index) { return index % kCandidatesPerMarker == 0; }

}  // namespace

// The end of a list gets the index after the last, and a link to no candidate the one after that.
void LongLists::turn_into_indices(std::vector<uint64_t>& heads) {
  const uint64_t end_of_list = links_.size(), nowhere = end_of_list + 1;
  absl::flat_hash_map<uint64_t, const Page*> pages(pages_.size());
  for (const Page& page : pages_) pages[page.start] = &page;
  const auto group_of = [&](uint64_t address) -> const Group* {
    const auto page = pages.find(address / kSmallestPage * kSmallestPage);
    return page != pages.end() ? &page->second->groups[address % kSmallestPage / kGroupBytes] : nullptr;
  };
  const auto index_in = [&](const Group* group, uint64_t address) {
    if (group == nullptr || (group->bits & bit_of(address)) == 0) return address < kAlignment ? end_of_list : nowhere;
    return group->first_candidate + std::popcount(group->bits & (bit_of(address) - 1));
  };
  for (uint64_t& head : heads) head = index_in(group_of(head), head);

  std::array<const Group*, 32> groups{};
  for (size_t first = 0; first < links_.size(); first += groups.size()) {
    const std::span batch(&links_[first], std::min(groups.size(), links_.size() - first));
    for (size_t at = 0; at < batch.size(); ++at) __builtin_prefetch(groups[at] = group_of(batch[at]));
    for (size_t at = 0; at < batch.size(); ++at) {
      batch[at] = index_in(groups[at], batch[at]) * kAlignment + batch[at] % kAlignment;
    }
  }
}

// Visits the candidates inside the stretches from these markers, and returns where each ends.
template <class Visit>
std::vector<uint64_t> LongLists::follow_stretches(const std::vector<uint64_t>& starts, const Visit& visit) const {
  struct Cursor {
    uint64_t stretch = 0, list = 0, at = 0;
  };
  constexpr size_t kCursorsAhead = 16;
  std::vector<uint64_t> ends(starts.size());
  std::vector<Cursor> cursors;
  cursors.reserve(starts.size());
  for (const uint64_t start : starts) {
    cursors.push_back({.stretch = cursors.size(), .list = list_of(start), .at = next_of(start)});
  }
  for (int length = 0; !cursors.empty(); ++length) {
    size_t kept = 0;
    for (size_t index = 0; index < cursors.size(); ++index) {
      const uint64_t ahead = cursors[std::min(index + kCursorsAhead, cursors.size() - 1)].at;
      __builtin_prefetch(links_.data() + std::min(ahead, links_.size()));
      const auto [stretch, list, at] = cursors[index];
      if (at >= links_.size() || is_marker(at) || list_of(at) != list || length == kLongestStretch) {
        ends[stretch] = at;
        continue;
      }
      visit(at);
      cursors[kept++] = {.stretch = stretch, .list = list, .at = next_of(at)};
    }
    cursors.resize(kept);
  }
  return ends;
}

std::vector<size_t> LongLists::follow(std::span<const uint64_t> heads) {
  std::vector<uint64_t> firsts(heads.begin(), heads.end()), markers;
  turn_into_indices(firsts);
  for (uint64_t index = 0; index < links_.size(); index += kCandidatesPerMarker) markers.push_back(index);
  const std::vector<uint64_t> ends = follow_stretches(markers, [](uint64_t) {});

  std::vector<size_t> damaged;
  is_member_.resize(links_.size());
  markers.clear();
  for (size_t list = 0; list < firsts.size(); ++list) {
    uint64_t index = firsts[list];
    while (index < links_.size() && list_of(index) == list && !is_member_[index]) {
      is_member_[index] = true;
      if (is_marker(index)) markers.push_back(index);
      index = is_marker(index) ? ends[index / kCandidatesPerMarker] : next_of(index);
    }
    if (index != links_.size()) damaged.push_back(list);
  }
  follow_stretches(markers, [&](uint64_t index) { is_member_[index] = true; });
  return damaged;
}

}  // namespace mprofiler::tracer::glibc
