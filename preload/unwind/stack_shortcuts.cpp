#include "preload/unwind/stack_shortcuts.h"

namespace mprofiler::preload {
namespace {

constexpr uint64_t kFactor = 0x9E3779B97F4A7C15ULL;

uint64_t key_of(const CallerFrame& caller) { return (caller.return_address ^ address_of(&caller) << 20) * kFactor; }
uint32_t tag_of(uint64_t key) { return key >> 20 | 1; }

}  // namespace

void StackShortcuts::start_thread() {
  constexpr uint32_t kCallsOfShortThread = 4096;
  calls_to_sit_out_ = kCallsOfShortThread;
  hits_ = misses_ = 0;
}

// Four polynomials, each of every fourth word, so that no multiplication waits for the one before.
[[gnu::always_inline]] inline uint64_t StackShortcuts::hash_of(const CallerFrame& caller,
                                                               const Outline& outline) const {
  static_assert(kWordsPerGroup == 4);
  const auto* const words = reinterpret_cast<const uintptr_t*>(&caller);
  uint64_t a = outline.hash, b = address_of(&caller) * kFactor, c = salt_, d = kFactor;
  const uint16_t* place = outline.places;
  const uint16_t* const end = place + outline.count;
  do {
    a = (a + words[place[0]]) * kFactor;
    b = (b + words[place[1]]) * kFactor;
    c = (c + words[place[2]]) * kFactor;
    d = (d + words[place[3]]) * kFactor;
  } while ((place += kWordsPerGroup) != end);
  return fold_product(a, b) + fold_product(c, d);
}

uint32_t StackShortcuts::slot_of(const CallerFrame& caller, const StackMemory& memory) {
  if (calls_to_sit_out_ != 0 || !memory.is_known_own_stack(caller.stack_pointer())) return 0;
  const uint64_t key = key_of(caller);
  const Outline& outline = outline_for(key);
  if (outline.tag != tag_of(key) || address_of(&caller) + outline.reach * sizeof(uintptr_t) >= memory.top()) return 0;
  const uint64_t hash = hash_of(caller, outline);
  const KnownStack known = outline.latest.has(hash) ? outline.latest : earlier_with(hash);
  if (!known.has(hash)) return 0;
  ++hits_;
  return known.slot();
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
  walker.visit_deciding_words(caller, [&](uintptr_t address) {
    const auto place = static_cast<uint16_t>((address - address_of(&caller)) / sizeof(uintptr_t));
    if (count < kMostWords) outline.places[count] = place;
    hash = (hash + place) * kFactor;
    ++count;
  });
  outline.tag = count <= kMostWords ? tag_of(key) : 0;
  if (outline.tag == 0) return nullptr;
  for (; count % kWordsPerGroup != 0; ++count) outline.places[count] = outline.places[0];
  outline.hash = fold_product(hash, kFactor);
  outline.reach = reach;
  outline.count = count;
  return &outline;
}

void StackShortcuts::add(const CallerFrame& caller, Outline& outline, uint32_t slot) {
  const uint64_t hash = hash_of(caller, outline);
  outline.latest = earlier_with(hash) = {hash >> KnownStack::kSlotBits << KnownStack::kSlotBits | slot};
}

}  // namespace mprofiler::preload
