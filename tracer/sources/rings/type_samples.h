// Learns which Python types each stack makes, from a few of its objects. The shim cannot tell, since an object gets its
// type after the allocator has returned.
//
// A chosen object is read after the round that brought it. That counts if the next round does not release it, for
// then the block was still the same object.
#pragma once

#include <bit>
#include <bitset>

#include "tracer/os/process_memory.h"
#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

class TypeSamples {
 public:
  TypeSamples(pid_t pid, Recording& recording) : recording_(recording), memory_(pid) {}

  void on_allocate(const logformat::Event& event) {
    const uint32_t stack = index_of(event.stack);
    if (stack >= counts_.size()) counts_.resize(stack + stack / 2 + 1);
    if (is_chosen(++counts_[stack])) [[unlikely]] {
      choose(event);
    }
  }
  void on_release(uint64_t address) {
    if (may_be_chosen_[slot_of(address)]) [[unlikely]] {
      chosen_.erase(address);
    }
  }
  // When all events that were committed before the previous call have been passed in.
  void after_round();

 private:
  static constexpr size_t kFilterSlots = 1 << 16;

  struct Chosen {
    logformat::StackId stack = logformat::StackId::none;
    uint64_t size = 0;
    std::optional<std::string> type;
  };

  static size_t slot_of(uint64_t address) { return (address >> 4 ^ address >> 20) % kFilterSlots; }
  // Most objects die young, so a busy stack needs a few tries in each doubling of its count.
  static bool is_chosen(uint32_t count) {
    constexpr uint32_t kTriesPerDoubling = 4;
    return count >> std::countr_zero(count) < 2 * kTriesPerDoubling && (count == 1 || count >= 2 * kTriesPerDoubling);
  }
  void choose(const logformat::Event& event);

  Recording& recording_;
  ProcessMemory memory_;
  std::vector<uint32_t> counts_;  // by stack
  absl::flat_hash_map<uint64_t, Chosen> chosen_;
  std::bitset<kFilterSlots> may_be_chosen_;
};

}  // namespace mprofiler::tracer
