#include "analyzer/replay/reading_loader.h"

#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

using logformat::BlockKind;
using logformat::FormatError;
using logformat::ReadingPart;
using logformat::limits::kAddressEnd;

[[gnu::always_inline]] inline uint64_t length_of_run(const logformat::Reading& record, uint64_t count, uint64_t kind) {
  if (kind >= record.kinds.size() || count == 0 || count > ReadingPart::kLongestRun) {
    throw FormatError("a reading has an impossible run of blocks");
  }
  uint64_t length = 0;
  if (__builtin_mul_overflow(count - 1, record.kinds[kind].stride, &length) || length > kAddressEnd) return UINT64_MAX;
  return length + record.kinds[kind].usable;
}

// Calls `visit(list, range, second, third)` with the addresses and the last two numbers of each entry.
template <class Visit>
void for_each_entry(const Trace& trace, const logformat::Reading& record, const Visit& visit) {
  logformat::RecordCursor<ReadingPart> parts(trace.log());
  std::array<uint64_t, 256> covered{};  // by list
  for (uint32_t index = 0; index < record.part_count; ++index) {
    const ReadingPart& part = parts.at(record.first_part + index);
    uint64_t end = 0;
    for (size_t at = 0; at + 3 <= part.numbers.size(); at += 3) {
      const uint64_t distance = part.numbers[at], second = part.numbers[at + 1], third = part.numbers[at + 2];
      const uint64_t length = part.list == ReadingPart::List::blocks ? length_of_run(record, second, third) : second;
      const Range range{end + distance, end + distance + length};
      uint64_t& list_end = covered[static_cast<uint8_t>(part.list)];
      if (std::max({distance, length, range.end}) > kAddressEnd || range.start < list_end) {
        throw FormatError("a reading's addresses are out of order or out of range");
      }
      end = list_end = range.end;
      visit(part.list, range, second, third);
    }
  }
}

template <class Record>
logformat::Reading load_record(const Trace& trace, uint32_t index) {
  logformat::Reading record = logformat::RecordCursor<Record>(trace.log()).at(index);
  for (BlockKind& kind : record.kinds) {
    if (kind.usable == 0 || kind.stride < kind.usable || kind.stride > kAddressEnd ||
        kind.placement > Placement::mapped || !trace.stacks().contains(kind.stack)) {
      throw FormatError("a reading has an impossible kind of block");
    }
    kind.blocks = 0;
  }
  std::vector<std::string*> texts{&record.allocator, &record.version, &record.residency_basis};
  for (std::string& problem : record.problems) texts.push_back(&problem);
  for (logformat::ReadThread& thread : record.threads) texts.push_back(&thread.name);
  for (logformat::KeyValue& setting : record.settings) texts.insert(texts.end(), {&setting.key, &setting.value});
  for (std::string* text : texts) *text = printable(*text);
  return record;
}

Region region_of(Range pages, logformat::RegionTraits traits) {
  constexpr Region::Kind kByPlacement[] = {Region::Kind::allocator, Region::Kind::brk_heap, Region::Kind::thread_heap,
                                           Region::Kind::mapped};
  if (pages != pages.whole_pages()) throw FormatError("a region of a reading is not made of whole pages");
  return {.range = pages,
          .kind = kByPlacement[static_cast<size_t>(traits.placement)],
          .arena = traits.arena,
          .has_top = traits.has_top};
}

Reading load_lists(const Trace& trace, logformat::Reading record, std::shared_ptr<const PageSample> sample) {
  Reading reading{.record = std::move(record), .sample = std::move(sample)};
  uint64_t resident_space = 0, resident_used = 0, all_blocks = 0;
  ResidentBytes resident(reading.sample->resident);
  const auto add_run = [&](Range range, const Reading::Run& run) {
    BlockKind& kind = reading.record.kinds[run.kind];
    kind.blocks += run.count;
    all_blocks += run.count;
    if (all_blocks > logformat::limits::kReadBlocks) throw FormatError("a reading has too many blocks");
    if (kind.state != BlockKind::State::in_use) return reading.freed.push_back(run);
    reading.live_bytes += run.count * kind.usable;
    reading.live_blocks += run.count;
    if (kind.placement == Placement::mapped) return;
    resident_used += resident.in({minus_or_zero(range.start, kind.stride - kind.usable), range.end});
  };

  using List = ReadingPart::List;
  for_each_entry(trace, reading.record, [&](List list, Range range, uint64_t second, uint64_t third) {
    if (list == List::blocks) {
      return add_run(
          range,
          {.address = range.start, .kind = static_cast<uint32_t>(third), .count = static_cast<uint32_t>(second)});
    }
    if (list == List::slabs) reading.slabs.push_back(range);
    if (list == List::free_runs) reading.free_runs.add(range.whole_pages());
    if (list == List::metadata) reading.metadata.add(range.touched_pages());
    if (list == List::unread) reading.unread.add(range.touched_pages());
    if (list != List::regions) return;
    const Region& region = reading.regions.emplace_back(region_of(range, logformat::RegionTraits::unpack(third)));
    if (region.kind != Region::Kind::mapped) resident_space += resident.in(range);
  });
  reading.waste = minus_or_zero(resident_space, resident_used);
  return reading;
}

}  // namespace

Reading load_reading(const Trace& trace, uint32_t index, std::shared_ptr<const PageSample> sample) {
  Reading reading = load_lists(trace, load_record<logformat::Reading>(trace, index), std::move(sample));
  if (const auto objects = trace.object_reading_with(reading.record.sample)) {
    reading.objects = std::make_shared<Reading>(
        load_lists(trace, load_record<logformat::ObjectReading>(trace, *objects), reading.sample));
    reading.waste += reading.objects->waste;
    reading.objects->unread.for_each(kAllAddresses, [&](Range run) { reading.unread.add(run); });
  }
  return reading;
}

BlockMap load_blocks(const Trace& trace, const Reading& reading, ThreadId thread) {
  BlockMap blocks;
  std::vector<Block> page;
  for_each_entry(trace, reading.record, [&](ReadingPart::List list, Range range, uint64_t count, uint64_t index) {
    if (list != ReadingPart::List::blocks) return;
    const BlockKind& kind = reading.record.kinds[index];
    Block block{.address = range.start, .usable = kind.usable};
    block.stack = kind.stack;
    block.thread = thread;
    block.placement = kind.placement;
    if (kind.state != BlockKind::State::in_use) {
      block.state = kind.state == BlockKind::State::cached ? Block::State::cached : Block::State::freed;
    }
    for (; count > 0; --count, block.address += kind.stride) {
      if (!page.empty() && block_tree::start_of_page(page[0].address) != block_tree::start_of_page(block.address)) {
        blocks.restore_page(page);
        page.clear();
      }
      page.push_back(block);
    }
  });
  if (!page.empty()) blocks.restore_page(page);
  return blocks;
}

}  // namespace mprofiler::analyzer
