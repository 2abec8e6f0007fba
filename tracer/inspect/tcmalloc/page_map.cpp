#include "tracer/inspect/tcmalloc/page_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tracer/inspect/interface/memory_cache.h"

namespace mprofiler::tracer::gperftools {
namespace {

constexpr uint64_t kLeafBytes = kLeafEntries * 8;

class PageMapWalk {
 public:
  PageMapWalk(const InspectedProcess& process, const Variables& variables, ReadingBuilder& reading)
      : process_(process), variables_(variables), reading_(reading), memory_(MemoryCache::for_walking(process)) {}

  std::vector<Span> run() && {
    for (const auto& [leaf, first_page] : read_root()) read_leaf(leaf, first_page);
    // In this order the descriptions are read in one pass.
    std::ranges::sort(entries_, {}, &Entry::description);
    for (const Entry& entry : entries_) read_description(entry);
    std::ranges::sort(spans_, {}, &Span::first_page);
    drop_overlaps();
    for (const AddressSpan piece : metadata_) reading_.add_metadata(chunk_around(piece));
    return std::move(spans_);
  }

 private:
  struct Entry {
    uint64_t page, description;
  };

  void note_unreadable(uint64_t address) {
    reading_.add_problem(
        fmt::format("A part of tcmalloc's page map {}, so some spans are missing.", process_.why_unreadable(address)));
  }

  // Calls `visit` with the index and the value of each word that is not 0.
  void read_table(uint64_t table, uint64_t count, const auto& visit) {
    for (uint64_t index = 0; index < count; ++index) {
      const uint64_t address = table + 8 * index;
      const auto word = memory_.get<uint64_t>(address);
      if (!word) {
        note_unreadable(address);
        index += (kSmallestPage - 1 - address % kSmallestPage) / 8;
      } else if (*word != 0) {
        visit(index, *word);
      }
    }
  }

  // The first page of each leaf, by the leaf's address.
  std::map<uint64_t, uint64_t> read_root() {
    std::map<uint64_t, uint64_t> leaves;
    read_table(variables_.page_map_root(), kRootEntries, [&](uint64_t index, uint64_t leaf) {
      const MapsLine* mapping = find_mapping(process_.maps(), leaf);
      const auto near = leaves.upper_bound(leaf - kLeafBytes);
      if (leaf % 8 != 0 || mapping == nullptr || !mapping->is_writable ||
          (near != leaves.end() && near->first < leaf + kLeafBytes)) {
        return reading_.add_problem("The root of tcmalloc's page map is damaged.");
      }
      leaves[leaf] = index * kLeafEntries;
    });
    return leaves;
  }

  void read_leaf(uint64_t leaf, uint64_t first_page) {
    metadata_.push_back({leaf, leaf + kLeafBytes});
    read_table(leaf, kLeafEntries, [&](uint64_t index, uint64_t description) {
      if (entries_.empty() || entries_.back().description != description) {
        entries_.push_back({.page = first_page + index, .description = description});
      }
    });
  }

  bool is_sound(const Span& span) const {
    if (span.pages == 0 || span.pages > kRootEntries * kLeafEntries - span.first_page) return false;
    if (span.place() > Span::Place::returned || find_mapping(process_.maps(), span.end() - 1) == nullptr) return false;
    if (span.size_class == 0) return true;
    const SizeMap& classes = variables_.classes;
    return span.place() == Span::Place::in_use && span.size_class < classes.class_count &&
           span.pages == classes.pages[span.size_class] && span.slots_taken <= slots_of(span, classes).count;
  }

  void read_description(const Entry& entry) {
    const auto span = memory_.get<Span>(entry.description);
    if (!span) return note_unreadable(entry.description);
    // Only the entries for a span's first and last page are kept up to date. The others may name any description,
    // even one that is no longer in use.
    const uint64_t end = entry.description + sizeof(Span);
    if (metadata_.empty() || entry.description - metadata_.back().start >= metadata_.back().size() + kSmallestPage) {
      metadata_.push_back({entry.description, end});
    }
    metadata_.back().end = std::max(metadata_.back().end, end);
    if (span->first_page != entry.page) return;
    if (is_sound(*span)) return spans_.push_back(*span);
    reading_.add_unread({span->start(), span->start() + kPageBytes},
                        fmt::format("The description of tcmalloc's span at {:#x} is damaged.", span->start()));
  }

  void drop_overlaps() {
    size_t kept = 0;
    for (size_t index = 0; index < spans_.size(); ++index) {
      const Span& span = spans_[index];
      if (index + 1 == spans_.size() || span.end() <= spans_[index + 1].start()) {
        spans_[kept++] = span;
      } else {
        reading_.add_unread({span.start(), spans_[index + 1].start()},
                            fmt::format("tcmalloc's span at {:#x} overlaps the next.", span.start()));
      }
    }
    spans_.resize(kept);
  }

  // Metadata is cut from chunks that nothing lists. Where one fills the gap between spans, it is known as a whole.
  AddressSpan chunk_around(AddressSpan piece) const {
    const MapsLine* mapping = find_mapping(process_.maps(), piece.start);
    if (mapping == nullptr) return piece;
    const auto above = std::ranges::upper_bound(spans_, piece.start, {}, &Span::start);
    const AddressSpan gap{std::max(mapping->start, above != spans_.begin() ? above[-1].end() : 0),
                          std::min(mapping->end, above != spans_.end() ? above->start() : UINT64_MAX)};
    return gap.contains(piece.start) && gap.size() - kMetadataChunk <= 2 * kPageBytes ? gap : piece;
  }

  const InspectedProcess& process_;
  const Variables& variables_;
  ReadingBuilder& reading_;
  MemoryCache memory_;
  std::vector<Entry> entries_;
  std::vector<Span> spans_;
  std::vector<AddressSpan> metadata_;
};

}  // namespace

std::vector<Span> read_spans(const InspectedProcess& process, const Variables& variables, ReadingBuilder& reading) {
  return PageMapWalk(process, variables, reading).run();
}

}  // namespace mprofiler::tracer::gperftools
