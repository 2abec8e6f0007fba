#include "tracer/inspect/glibc/arena_walk.h"

#include <fmt/core.h>

namespace mprofiler::tracer::glibc {
namespace {

constexpr uint64_t kLargestSmallKind = 16 << 10;
constexpr uint64_t kFencePost = 16;

uint64_t hash_of_link(uint64_t from, uint64_t to) {
  const auto product = static_cast<__uint128_t>(from ^ 0x9e3779b97f4a7c15) * (to ^ 0xc2b2ae3d27d4eb4f);
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

}  // namespace

ArenaWalk::ArenaWalk(const MallocState& state, const Arena& arena, ThreadCaches& caches)
    : state_(state),
      arena_(arena),
      caches_(caches),
      fast_bins_(state, arena),
      window_(state.process),
      small_kinds_(kLargestSmallKind / kAlignment) {}

// A thread's heap ends with a header of size 0, and a segment of the main arena with two or three posts.
bool ArenaWalk::is_fence(uint64_t address, const Chunk& chunk, AddressSpan bounds) const {
  const uint64_t end = arena_.number != 0 ? bounds.end : page_ceil(address + 1);
  if (end - address != 2 * kFencePost && end - address != 3 * kFencePost) return false;
  const uint64_t size = arena_.number != 0 ? end - address - kFencePost : kFencePost;
  const uint64_t last_head = (arena_.number != 0 ? 0 : kFencePost) | Chunk::kFollowsUsed;
  return chunk.size() == size && state_.process.read<uint64_t>(end - 8) == last_head;
}

inline ArenaWalk::Role ArenaWalk::role_of(uint64_t address, const Chunk& chunk, AddressSpan bounds) const {
  const uint64_t top = arena_.fields.top, size = chunk.size();
  if (chunk.has(Chunk::kIsMapped | Chunk::kMisaligned) || address > bounds.end || size > bounds.end - address) {
    return Role::damaged;
  }
  if (address == top) {
    const bool ends_well =
        arena_.number != 0 || arena_.is_contiguous ? address + size == bounds.end : (address + size) % page_size() == 0;
    return ends_well && size >= kSmallestChunk && chunk.has(Chunk::kFollowsUsed) ? Role::top : Role::damaged;
  }
  if (size >= kSmallestChunk && bounds.end - address - size >= kSmallestChunk) {
    return top - address < size ? Role::damaged : Role::ordinary;
  }
  return is_fence(address, chunk, bounds) ? Role::fence : Role::damaged;
}

// Reads the chunk after an ordinary one, which says whether that is in use, and checks that the two agree.
inline ArenaWalk::Role ArenaWalk::step(uint64_t address, const Chunk& chunk, Chunk& next, AddressSpan bounds) {
  if (!window_.read(address + chunk.size(), next)) return Role::damaged;
  const bool agree = next.has(Chunk::kFollowsUsed)
                         ? chunk.has(Chunk::kInThreadArena) == (arena_.number != 0)
                         : next.previous_size == chunk.size() && chunk.has(Chunk::kFollowsUsed);
  return agree ? role_of(address + chunk.size(), next, bounds) : Role::damaged;
}

inline void ArenaWalk::add_used(uint64_t address, const Chunk& chunk) {
  const uint64_t size = chunk.size();
  if (ThreadCaches::may_be_cache(size) && caches_.recognize(address, chunk, window_)) return;
  fast_bins_.gather(address, chunk);
  if (!state_.reading.wants_blocks_in_use()) return;
  std::optional<ReadingBuilder::Kind> large_kind;
  auto& kind = size < kLargestSmallKind ? small_kinds_[size / kAlignment] : large_kind;
  if (!kind) kind = state_.reading.kind(arena_.kind_of(size, logformat::BlockKind::State::in_use));
  state_.reading.add_blocks(address + kBlockOffset, *kind);
}

// In sound lists each forward link is another member's link back, so all of them together cancel out.
inline void ArenaWalk::sum_links(uint64_t address, uint64_t forward, uint64_t back) {
  link_sum_ += hash_of_link(address, forward) - hash_of_link(back, address);
  if (forward == 0 && !state_.process.read<Chunk>(address)) knows_all_links_ = false;
}

ArenaWalk::End ArenaWalk::walk(AddressSpan bounds) {
  for (uint64_t address = bounds.start; address < bounds.end;) {
    Chunk chunk, next;
    Role role = window_.read(address, chunk) ? role_of(address, chunk, bounds) : Role::damaged;
    uint64_t fault = address;
    while (role == Role::ordinary) {
      role = step(address, chunk, next, bounds);
      fault = address + chunk.size();
      if (role == Role::damaged) break;
      if (next.has(Chunk::kFollowsUsed)) {
        add_used(address, chunk);
      } else {
        sum_links(address, chunk.forward, chunk.back);
      }
      address += chunk.size();
      chunk = next;
    }
    if (role == Role::top) return {.address = address + chunk.size(), .is_top = true};
    if (role == Role::fence) return {.address = page_ceil(address + 1)};
    address = skip_damage(address, fault, bounds);
  }
  return {.address = bounds.end, .is_top = bounds.contains(arena_.fields.top)};
}

ArenaWalk::Trial ArenaWalk::try_start(AddressSpan bounds, uint64_t most_chunks) {
  uint64_t address = bounds.start;
  Chunk chunk, next;
  // Nothing ever writes the first word of a segment.
  if (!window_.read(address, chunk) || chunk.previous_size != 0 || !chunk.has(Chunk::kFollowsUsed)) {
    return {.reach = address};
  }
  Role role = role_of(address, chunk, bounds);
  for (; role == Role::ordinary && most_chunks > 0; --most_chunks, chunk = next) {
    role = step(address, chunk, next, bounds);
    if (role != Role::damaged) address += chunk.size();
  }
  return {.is_sound = role != Role::damaged, .reach = address};
}

bool ArenaWalk::is_proven_free(uint64_t address, const Chunk& chunk, AddressSpan bounds) const {
  if (!chunk.has(Chunk::kFollowsUsed) || chunk.forward == 0 || chunk.back == 0 ||
      (chunk.forward | chunk.back) % 8 != 0 || role_of(address, chunk, bounds) != Role::ordinary) {
    return false;
  }
  const auto read = [&](uint64_t at) { return state_.process.read<Chunk>(at).value_or(Chunk()); };
  const Chunk next = read(address + chunk.size());
  return next.previous_size == chunk.size() && !next.has(Chunk::kFollowsUsed) && read(chunk.forward).back == address &&
         read(chunk.back).forward == address;
}

// The size of the last chunk that seemed sound may be what is wrong, so it is left out too. Returns where to go on.
uint64_t ArenaWalk::skip_damage(uint64_t last_sound, uint64_t fault, AddressSpan bounds) {
  const uint64_t top = arena_.fields.top;
  const uint64_t last_resort = top > last_sound && top < bounds.end ? top : bounds.end;
  uint64_t address = last_sound + kAlignment;
  for (Chunk chunk; address < last_resort;) {
    const bool is_read = window_.read(address, chunk);
    if (is_read && is_proven_free(address, chunk, bounds)) break;
    address = is_read ? address + kAlignment : page_ceil(address + 1);
  }
  address = std::min(address, last_resort);

  knows_all_links_ = false;
  // The top holds no blocks, whatever its header says.
  const AddressSpan unread{last_sound, last_sound == top ? top + kBlockOffset : address};
  const std::string cause = state_.process.read<uint64_t>(fault + 8)
                                ? "is damaged. A write past the end of the block before it does that"
                                : "cannot be read: the memory there " + state_.process.why_unreadable(fault + 8);
  state_.reading.add_unread(
      unread, fmt::format("In {}, the header of the block at {:#x} {}.", arena_.name(), fault + kBlockOffset, cause));
  return address;
}

void ArenaWalk::finish(bool has_walked_all) {
  fast_bins_.add_long_lists();
  for (size_t bin = 0; bin < Arena::kBins; ++bin) {
    sum_links(arena_.chunk_of_bin(bin), arena_.fields.bins[bin].forward, arena_.fields.bins[bin].back);
  }
  if (has_walked_all && knows_all_links_ && link_sum_ != 0) {
    state_.reading.add_problem(fmt::format(
        "In {}, the lists of free blocks do not match the heap. A double free, or a write to a freed block, does that.",
        arena_.name()));
  }
}

}  // namespace mprofiler::tracer::glibc
