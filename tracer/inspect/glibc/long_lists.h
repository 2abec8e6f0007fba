// Finds the members of singly linked lists among millions of candidates, which are given by their addresses and links.
// Following one link after another would wait for memory at each, so many stretches of the lists are followed at once.
#pragma once

#include <array>
#include <bit>
#include <span>

#include "tracer/inspect/glibc/chunk.h"

namespace mprofiler::tracer::glibc {

class LongLists {
 public:
  // The candidates of one page come together, ascending. Addresses are aligned as chunks, and `list` is less than 16.
  void add_candidate(uint64_t address, uint64_t next, size_t list) {
    const uint64_t start = address / kSmallestPage * kSmallestPage;
    if (pages_.empty() || pages_.back().start != start) pages_.push_back({.start = start});
    Group& group = pages_.back().groups[address % kSmallestPage / kGroupBytes];
    if (group.bits == 0) group.first_candidate = links_.size();
    group.bits |= bit_of(address);
    links_.push_back(next | list);
  }

  // Call it once, with 0 for each list that is not wanted. Returns the lists that have a loop or do not end well.
  std::vector<size_t> follow(std::span<const uint64_t> heads);

  // Calls visit(address, list).
  template <class Visit>
  void for_each_member(const Visit& visit) const {
    size_t index = 0;
    for (const Page& page : pages_) {
      for (size_t group = 0; group < page.groups.size(); ++group) {
        for (uint64_t bits = page.groups[group].bits; bits != 0; bits &= bits - 1, ++index) {
          if (!is_member_[index]) continue;
          visit(page.start + group * kGroupBytes + std::countr_zero(bits) * kAlignment, list_of(index));
        }
      }
    }
  }

 private:
  static constexpr uint64_t kGroupBytes = 64 * kAlignment;
  // Its candidates are neighbours in `links_`, so a bit for each gives its index.
  struct Group {
    uint64_t bits = 0, first_candidate = 0;
  };
  struct Page {
    uint64_t start = 0;
    std::array<Group, kSmallestPage / kGroupBytes> groups{};
  };

  static uint64_t bit_of(uint64_t address) { return uint64_t{1} << address % kGroupBytes / kAlignment; }
  size_t list_of(uint64_t index) const { return links_[index] % kAlignment; }
  uint64_t next_of(uint64_t index) const { return links_[index] / kAlignment; }

  void turn_into_indices(std::vector<uint64_t>& heads);
  template <class Visit>
  std::vector<uint64_t> follow_stretches(const std::vector<uint64_t>& starts, const Visit& visit) const;

  std::vector<Page> pages_;
  std::vector<uint64_t> links_;  // the next one's address, and later 16 times its index; plus the list
  std::vector<bool> is_member_;
};

}  // namespace mprofiler::tracer::glibc
