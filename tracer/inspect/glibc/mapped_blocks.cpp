#include "tracer/inspect/glibc/mapped_blocks.h"

#include <fmt/core.h>

#include <utility>

#include "logformat/log/limits.h"

namespace mprofiler::tracer::glibc {
namespace {

using Blocks = std::vector<MappedBlock>;

struct ChunkHeader {
  uint64_t offset = 0, head = 0;
};

class MappedSearch {
 public:
  MappedSearch(const MallocState& state, const UnclaimedMemory& unclaimed)
      : state_(state), layout_(state.malloc.layout), unclaimed_(unclaimed), parts_(unclaimed.written_parts()) {}

  // Each search reads more than the one before it.
  Blocks find() const {
    Blocks blocks = search(Reach::starts_of_parts);
    if (is_all(blocks.size(), bytes_of(blocks))) return blocks;
    blocks = search(Reach::between_blocks);
    const bool has_overcounted = state_.parameters.mapped_bytes % page_size() != 0;
    if (is_all(blocks.size(), bytes_of(blocks)) || (has_overcounted && may_be_all(blocks))) return blocks;
    return without_lookalikes(search(Reach::every_page));
  }

 private:
  enum class Reach { starts_of_parts, between_blocks, every_page };

  static uint64_t bytes_of(const Blocks& blocks) {
    uint64_t bytes = 0;
    for (const MappedBlock& block : blocks) bytes += block.mapping.size();
    return bytes;
  }

  bool is_all(uint64_t count, uint64_t bytes) const {
    return count == state_.parameters.mapped_count && bytes == page_floor(state_.parameters.mapped_bytes);
  }

  bool may_be_all(const Blocks& blocks) const {
    return layout_.overcounts_mapped_bytes && blocks.size() == state_.parameters.mapped_count &&
           bytes_of(blocks) <= state_.parameters.mapped_bytes;
  }

  std::optional<MappedBlock> block_of(uint64_t start, uint64_t offset, ChunkHeader header) const {
    // From 2.43 on, the lowest bit of the offset says that the pages are huge.
    if ((header.offset & ~uint64_t{layout_.mapping_tail != 0}) != offset ||
        header.head % kAlignment != Chunk::kIsMapped) {
      return std::nullopt;
    }
    const uint64_t size = header.head - Chunk::kIsMapped, end = start + offset + size + layout_.mapping_tail;
    if (size < kSmallestChunk || size > state_.parameters.mapped_bytes || end % page_size() != 0 || end <= start ||
        end > unclaimed_.end_from(start)) {
      return std::nullopt;
    }
    return MappedBlock{.mapping = {start, end}, .chunk = start + offset, .chunk_size = size};
  }

  std::optional<MappedBlock> read_block(uint64_t start, uint64_t offset) const {
    return block_of(start, offset, state_.process.read<ChunkHeader>(start + offset).value_or(ChunkHeader()));
  }

  // An aligned block has a second header, just before its aligned address. The first one stays as it was, even when
  // realloc changes the size, and what lies between the two is blank.
  std::optional<MappedBlock> aligned_block(uint64_t start, uint64_t first_size, Reach reach) const {
    std::array<ChunkHeader, kSmallestPage / sizeof(ChunkHeader)> page;
    if (!state_.process.read(start, page.data(), kSmallestPage)) return std::nullopt;
    for (uint64_t alignment = 2 * kAlignment; alignment <= kSmallestPage; alignment *= 2) {
      const uint64_t offset = alignment - kBlockOffset;
      if (auto block = block_of(start, offset, page[offset / sizeof(ChunkHeader)])) return block;
    }
    const auto differs = [&](ChunkHeader other) { return other.offset != page[1].head || other.head != page[1].head; };
    if (std::any_of(page.begin() + 1, page.end(), differs)) return std::nullopt;

    uint64_t tried = start + kSmallestPage;
    // The size may be damaged, and so large that doubling would never pass it.
    const uint64_t reach_of_size = std::min(first_size, logformat::limits::kAddressEnd);
    for (uint64_t alignment = 2 * kSmallestPage; alignment < reach_of_size; alignment *= 2) {
      const uint64_t aligned = round_up(start + 1, alignment);
      if (std::exchange(tried, aligned) == aligned) continue;
      if (auto block = read_block(start, aligned - kBlockOffset - start)) return block;
    }
    // realloc may have moved the mapping to an address that is not aligned. The header then ends the first page that
    // is not blank. That is mostly the next one written, and to look further is slow in a large block of zeros.
    const bool looks_far = reach >= (layout_.overcounts_mapped_bytes ? Reach::between_blocks : Reach::every_page);
    for (uint64_t next = start + page_size();; next += page_size()) {
      const auto part = std::ranges::upper_bound(parts_, next, {}, &AddressSpan::end);
      if (part == parts_.end()) return std::nullopt;
      next = std::max(next, part->start);
      const uint64_t offset = next + page_size() - kBlockOffset - start;
      const auto header = offset < first_size ? state_.process.read<ChunkHeader>(start + offset) : std::nullopt;
      if (!header) return std::nullopt;
      if (!looks_far || differs(*header)) return block_of(start, offset, *header);
    }
  }

  std::optional<MappedBlock> block_at(uint64_t start, Reach reach) const {
    const auto header = state_.process.read<ChunkHeader>(start);
    if (!header || header->offset > 1 || header->head % kAlignment != Chunk::kIsMapped ||
        (header->head + layout_.mapping_tail) % page_size() != Chunk::kIsMapped) {
      return std::nullopt;
    }
    const auto aligned = aligned_block(start, header->head, reach);
    return aligned ? aligned : block_of(start, 0, *header);
  }

  Blocks search(Reach reach) const {
    Blocks blocks;
    uint64_t bytes = 0, page = 0;
    for (const AddressSpan part : parts_) {
      for (page = std::max(page, part.start); page < part.end;) {
        const auto block = block_at(page, reach);
        if (!block && reach == Reach::starts_of_parts) break;
        page = block && reach != Reach::every_page ? block->mapping.end : page + page_size();
        if (!block) continue;
        blocks.push_back(*block);
        bytes += block->mapping.size();
        if (reach != Reach::every_page && is_all(blocks.size(), bytes)) return blocks;
      }
    }
    return blocks;
  }

  // Tries all choices among the candidates from `next` on, until two of them fit the totals.
  struct Choice {
    const Blocks& candidates;
    Blocks taken;
    std::vector<Blocks> fitting;
    int64_t steps_left = 1 << 20;  // a few milliseconds
  };
  void choose(Choice& choice, size_t next, uint64_t bytes) const {
    const uint64_t missing = state_.parameters.mapped_count - choice.taken.size();
    if (missing == 0 && is_all(choice.taken.size(), bytes)) choice.fitting.push_back(choice.taken);
    for (; missing > 0 && next + missing <= choice.candidates.size(); ++next) {
      if (--choice.steps_left < 0 || choice.fitting.size() > 1) return;
      const MappedBlock& block = choice.candidates[next];
      const bool overlaps = !choice.taken.empty() && block.mapping.start < choice.taken.back().mapping.end;
      if (overlaps || bytes + block.mapping.size() > state_.parameters.mapped_bytes) continue;
      choice.taken.push_back(block);
      choose(choice, next + 1, bytes + block.mapping.size());
      choice.taken.pop_back();
    }
  }

  Blocks without_lookalikes(const Blocks& candidates) const {
    // The choice takes a frame of the stack for each block.
    constexpr uint64_t kMostToChoose = 4096;
    const Parameters& totals = state_.parameters;
    Choice choice{.candidates = candidates};
    if (totals.mapped_count <= kMostToChoose) choose(choice, 0, 0);
    if (choice.fitting.size() == 1 && choice.steps_left >= 0) return choice.fitting[0];
    if (may_be_all(candidates)) return candidates;

    const std::string problem =
        fmt::format("glibc counts {} mapped blocks with {} bytes, but {} with {} bytes seem to be there.",
                    totals.mapped_count, totals.mapped_bytes, candidates.size(), bytes_of(candidates));
    state_.reading.add_problem(problem);
    // With too few, a header is lost. With too many, any of them may be other data.
    if (candidates.size() <= totals.mapped_count && bytes_of(candidates) <= totals.mapped_bytes) return candidates;
    for (const MappedBlock& block : candidates) state_.reading.add_unread(block.mapping, problem);
    return {};
  }

  const MallocState& state_;
  const Layout& layout_;
  const UnclaimedMemory& unclaimed_;
  std::vector<AddressSpan> parts_;
};

}  // namespace

std::vector<MappedBlock> find_mapped_blocks(const MallocState& state, const UnclaimedMemory& unclaimed) {
  return state.parameters.mapped_count != 0 ? MappedSearch(state, unclaimed).find() : Blocks();
}

}  // namespace mprofiler::tracer::glibc
