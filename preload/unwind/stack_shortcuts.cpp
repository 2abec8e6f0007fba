#include "preload/unwind/stack_shortcuts.h"

#include <array>

namespace mprofiler::preload {
namespace {

// Arbitrary numbers, one for each word of an outline.
constexpr auto kWordKeys = [] {
  std::array<uint64_t, 64> keys{};
  uint64_t state = 0x243F6A8885A308D3ULL;
  for (uint64_t& key : keys) key = state = fold_product(state + 1, 0xD1B54A32D192ED03ULL);
  return keys;
}();

}  // namespace

void StackShortcuts::start_thread() {
  constexpr uint32_t kCallsOfShortThread = 4096;
  calls_to_sit_out_ = kCallsOfShortThread;
  hits_ = misses_ = 0;
}

uint64_t StackShortcuts::hash_of(const CallerFrame& caller, const Outline& outline) const {
  static_assert(kMostWords + 2 <= kWordKeys.size());
  const auto word = [&](unsigned index) {
    return at_address<const uintptr_t>(address_of(&caller) + outline.places[index] * sizeof(uintptr_t)) +
           kWordKeys[index];
  };
  uint64_t hash = outline.hash + fold_product(address_of(&caller) + kWordKeys[kMostWords], salt_ + kWordKeys.back());
  unsigned group = 0;
  do {
    for (unsigned pair = 0; pair < kWordsPerGroup; pair += 2) {
      hash += fold_product(word(group + pair), word(group + pair + 1));
    }
  } while ((group += kWordsPerGroup) < outline.count);
  return hash;
}

bool StackShortcuts::is_sitting_out() {
  if (calls_to_sit_out_ != 0) {
    --calls_to_sit_out_;
    return true;
  }
  // A miss costs about as much more than plain unwinding as a hit saves.
  constexpr uint32_t kMissesPerReview = 4096, kCallsAfterBadReview = 8 * kMissesPerReview;
  if (++misses_ == kMissesPerReview) {
    if (hits_ < misses_) calls_to_sit_out_ = kCallsAfterBadReview;
    hits_ = misses_ = 0;
  }
  return false;
}

StackShortcuts::Outline* StackShortcuts::draw_outline(const CallerFrame& caller, const StackWalker& walker) {
  if (!walker.is_usual() || walker.depth() > kMostWords) return nullptr;
  const uintptr_t reach = (walker.stack_pointer(0) - address_of(&caller)) / sizeof(uintptr_t) - 1;
  if (reach > UINT16_MAX) return nullptr;

  const uint64_t key = key_of(caller);
  Outline& outline = outline_for(key);
  unsigned count = 0;
  uint64_t hash = 0;
  walker.visit_deciding_words([&](uintptr_t address) {
    const auto place = static_cast<uint16_t>((address - address_of(&caller)) / sizeof(uintptr_t));
    if (count < kMostWords) {
      outline.places[count] = place;
      hash += fold_product(place + kWordKeys[count], kWordKeys.back());
    }
    ++count;
  });
  outline.tag = count <= kMostWords ? tag_of(key) : 0;
  if (outline.tag == 0) return nullptr;
  for (; count % kWordsPerGroup != 0; ++count) outline.places[count] = outline.places[0];
  outline.hash = hash;
  outline.reach = reach;
  outline.count = count;
  return &outline;
}

void StackShortcuts::add(const CallerFrame& caller, Outline& outline, uint32_t slot) {
  const uint64_t hash = hash_of(caller, outline);
  outline.latest = earlier_[index_for(hash)] = {hash >> KnownStack::kSlotBits << KnownStack::kSlotBits | slot};
}

}  // namespace mprofiler::preload
