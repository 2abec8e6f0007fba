#include "tracer/inspect/references/pointer_scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "logformat/ring/attach_entry.h"
#include "logformat/support/units.h"

namespace mprofiler::tracer {
namespace {

std::vector<AddressSpan> joined(std::vector<AddressSpan> spans) {
  std::ranges::sort(spans, {}, &AddressSpan::start);
  std::vector<AddressSpan> result;
  for (const AddressSpan span : spans) {
    if (span.start >= span.end) continue;
    if (result.empty() || span.start > result.back().end) result.push_back(span);
    result.back().end = std::max(result.back().end, span.end);
  }
  return result;
}

// Only resident anonymous pages can hold a pointer, and reading them has no effect on the process.
std::vector<AddressSpan> written_memory(const InspectedProcess& process) {
  std::vector<AddressSpan> parts;
  for (const MapsLine& line : process.maps()) {
    const bool is_device = line.inode != 0 && line.name.starts_with("/dev/") && !line.name.starts_with("/dev/zero") &&
                           !line.name.starts_with("/dev/shm/");
    if (is_device || line.is_shared || !line.is_readable || line.name.starts_with("[v")) continue;
    std::ranges::copy(process.written_parts({line.start, line.end}), std::back_inserter(parts));
  }
  return joined(std::move(parts));
}

// Gives the written words of ascending spans, from a few large reads.
class WordReader {
 public:
  WordReader(const Memory& memory, std::span<const AddressSpan> written) : memory_(memory), written_(written) {}

  // Calls `visit(address, words)` for each stretch of them.
  template <class Visit>
  void read(AddressSpan span, const Visit& visit) {
    span = {(span.start + 7) & ~uint64_t{7}, span.end & ~uint64_t{7}};
    while (span.start < span.end) {
      if (!held_.contains(span.start) && !load(span)) return;
      const uint64_t end = std::min(span.end, held_.end);
      visit(span.start, std::span<const uint64_t>(&words_[(span.start - held_.start) / 8], (end - span.start) / 8));
      span.start = end;
    }
  }

  uint64_t unread_bytes() const { return unread_bytes_; }

 private:
  // More would not stay in the processor's cache.
  static constexpr uint64_t kWindowBytes = 256 << 10;

  // Moves the start of `span` up to what it has loaded. False if nothing of it is left.
  bool load(AddressSpan& span) {
    while (!written_.empty()) {
      span.start = std::max(span.start, written_.front().start);
      if (span.start >= span.end) break;
      if (span.start >= written_.front().end) {
        written_ = written_.subspan(1);
        continue;
      }
      const uint64_t wanted = std::min(kWindowBytes, written_.front().end - span.start);
      held_ = {span.start, span.start + memory_.read_some(span.start, words_.data(), wanted) / 8 * 8};
      if (held_.size() != 0) return true;
      const uint64_t skipped = std::min(kSmallestPage - span.start % kSmallestPage, span.size());
      unread_bytes_ += skipped;
      span.start += skipped;
    }
    return false;
  }

  const Memory& memory_;
  std::span<const AddressSpan> written_;
  std::vector<uint64_t> words_ = std::vector<uint64_t>(kWindowBytes / 8);
  AddressSpan held_;
  uint64_t unread_bytes_ = 0;
};

class Scanner {
 public:
  Scanner(const InspectedProcess& process, PointerScan& scan)
      : process_(process), scan_(scan), written_(written_memory(process)), tables_(process) {
    if (!scan.allocator_memory.empty()) heap_ = {scan.allocator_memory.front().start, scan.allocator_memory.back().end};
  }

  void scan_blocks(const HeapReading& reading) {
    WordReader reader(process_, written_);
    for (const HeapReading::Run& run : reading.runs) {
      const logformat::BlockKind& kind = reading.record.kinds[run.kind];
      if (kind.state != logformat::BlockKind::State::in_use) continue;
      for (uint64_t left = run.count, start = run.address; left > 0; --left, start += kind.stride) {
        const AddressSpan block{start, start + kind.usable};
        PointerScan::Block& found = scan_.blocks.emplace_back();
        reader.read(block, [&](uint64_t address, auto words) { add_words(block, address, words, found); });
      }
    }
    unread_bytes_ += reader.unread_bytes();
  }

  void scan_roots(const std::vector<AddressSpan>& left_out) {
    WordReader reader(process_, written_);
    const auto add = [&](uint64_t address, std::span<const uint64_t> words) {
      for (size_t at = 0; at < words.size(); ++at) {
        if (heap_.contains(words[at])) scan_.root_words.push_back({.address = address + 8 * at, .value = words[at]});
      }
    };
    uint64_t start = 0;
    for (const AddressSpan gap : left_out) reader.read({std::exchange(start, gap.end), gap.start}, add);
    reader.read({start, logformat::limits::kAddressEnd}, add);
    unread_bytes_ += reader.unread_bytes();
  }

  void finish() && {
    scan_.virtual_tables = std::move(tables_).take();
    if (unread_bytes_ == 0) return;
    scan_.problems.push_back(fmt::format("{} could not be searched for pointers.", format_size(unread_bytes_)));
  }

 private:
  void add_words(AddressSpan block, uint64_t address, std::span<const uint64_t> words, PointerScan::Block& found) {
    const bool has_start = address == block.start;
    if (has_start) found.virtual_table = tables_.number_of(words[0]);
    // An empty list, or a short string, points into its own block without being a cycle.
    const bool is_list_head = has_start && words.size() > 1 && words[0] == block.start && words[1] == block.start;
    const uint64_t low = heap_.start, size = heap_.size();
    for (size_t at = is_list_head ? 2 : 0; at < words.size(); ++at) {
      const uint64_t word = words[at];
      if (word - low >= size || (word > block.start && word < block.end) || found.word_count == UINT32_MAX) continue;
      const bool starts_pair = (address + 8 * at) % 16 == 0 && at + 1 < words.size() && heap_.contains(words[at + 1]) &&
                               !block.contains(words[at + 1]);
      scan_.block_words.push_back(word | (starts_pair ? PointerScan::kStartsPair : 0));
      ++found.word_count;
    }
  }

  const InspectedProcess& process_;
  PointerScan& scan_;
  std::vector<AddressSpan> written_;
  VirtualTables tables_;
  AddressSpan heap_;  // from the lowest to the highest of its addresses
  uint64_t unread_bytes_ = 0;
};

}  // namespace

bool is_shim(const MappedModule& module) {
  return module.code_mapping.name.find(ring::kShimFileName) != std::string::npos;
}

PointerScan scan_pointers(const InspectedProcess& process, const HeapReading& reading,
                          std::vector<AddressSpan> allocator_data) {
  for (const HeapReading::Region& region : reading.regions) allocator_data.push_back(region.span);
  std::ranges::copy(reading.metadata, std::back_inserter(allocator_data));
  ThreadMemory threads = find_thread_memory(process);
  PointerScan scan{.threads = std::move(threads.threads), .allocator_memory = joined(std::move(allocator_data))};

  std::vector<AddressSpan> left_out = std::move(threads.dead);
  std::ranges::copy(scan.allocator_memory, std::back_inserter(left_out));
  for (const MappedModule& module : process.modules().all()) {
    if (is_shim(module)) left_out.push_back(module.extent);
  }
  Scanner scanner(process, scan);
  scanner.scan_blocks(reading);
  scanner.scan_roots(joined(std::move(left_out)));
  std::move(scanner).finish();
  return scan;
}

}  // namespace mprofiler::tracer
