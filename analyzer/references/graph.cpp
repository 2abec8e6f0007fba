#include "analyzer/references/graph.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

using logformat::FormatError;
using logformat::ReferencePart;

class NumberReader {
 public:
  NumberReader(const logformat::LogReader& log, const logformat::References& record)
      : parts_(log), next_part_(record.first_part), end_part_(next_part_ + record.part_count) {}

  uint64_t next() {
    while (rest_.empty()) {
      if (next_part_ == end_part_) throw FormatError("a list of references ends early");
      rest_ = parts_.at(next_part_++).numbers;
    }
    const uint64_t number = rest_.front();
    rest_ = rest_.subspan(1);
    return number;
  }

 private:
  logformat::RecordCursor<ReferencePart> parts_;
  uint64_t next_part_, end_part_;
  std::span<const uint64_t> rest_;
};

// The stacks that stand in for the calls of an inspection, by size class and type.
using StandIns = absl::flat_hash_map<std::pair<uint64_t, uint32_t>, StackId>;

StandIns stand_ins_of(const Trace& trace, uint32_t sample, const std::vector<std::string>& type_names) {
  StandIns stand_ins;
  const std::optional<uint32_t> index = trace.reading_with(sample);
  if (!index) return stand_ins;
  absl::flat_hash_map<std::string_view, uint32_t> types;
  for (uint32_t type = 1; type < type_names.size(); ++type) types[type_names[type]] = type;
  const Stacks& stacks = trace.stacks();
  logformat::RecordCursor<logformat::Reading> readings(trace.log());
  for (const logformat::BlockKind& kind : readings.at(*index).kinds) {
    if (kind.stack == StackId::none || !stacks.contains(kind.stack)) continue;
    const Location& place = stacks.location(stacks.locations_of(stacks.frame_of(kind.stack)).front());
    stand_ins.try_emplace({place.size_class, place.has_symbol ? types[place.function] : 0}, kind.stack);
  }
  return stand_ins;
}

class GraphLoader {
 public:
  GraphLoader(const Trace& trace, logformat::References record, const HeapLayout* heap)
      : trace_(trace), record_(std::move(record)), heap_(heap), numbers_(trace.log(), record_) {}

  ReferenceGraph load() && {
    constexpr uint64_t kLeastNumbersOfBlock = 4;
    const uint64_t parts = std::min<uint64_t>(record_.part_count, trace_.log().count(ReferencePart::kKind));
    if (record_.blocks > logformat::limits::kReadBlocks ||
        record_.blocks * kLeastNumbersOfBlock > parts * ReferencePart::kMostNumbers) {
      throw FormatError("a list of references has an impossible count of blocks");
    }
    take_names();
    if (heap_ == nullptr) stand_ins_ = stand_ins_of(trace_, record_.sample, graph_.type_names);
    graph_.sizes.reserve(record_.blocks);
    graph_.stacks.reserve(record_.blocks);
    graph_.types.reserve(record_.blocks);
    graph_.starts.reserve(record_.blocks + graph_.roots.size() + 1);
    graph_.is_inherited.resize(record_.blocks);
    is_last_word_spare_.resize(record_.blocks);
    for (uint64_t block = 0; block < record_.blocks; ++block) {
      read_block();
      read_references(block);
    }
    for (size_t root = 0; root < graph_.roots.size(); ++root) read_references(0);
    graph_.starts.push_back(graph_.targets.size());
    drop_pointers_to_chunks();
    return std::move(graph_);
  }

 private:
  void take_names() {
    graph_.roots = std::move(record_.roots);
    for (ReferenceGraph::Root& root : graph_.roots) {
      if (root.kind > ReferenceGraph::Root::Kind::thread) throw FormatError("a root is of an unknown kind");
      for (std::string* text : {&root.name, &root.module, &root.thread_name}) *text = printable(*text);
    }
    graph_.type_names.emplace_back();
    for (const std::string& name : record_.types) graph_.type_names.push_back(printable(name));
    for (const std::string& problem : record_.problems) graph_.problems.push_back(printable(problem));
    if (const uint64_t swapped = trace_.samples()[record_.sample].swapped; swapped != 0) {
      graph_.problems.push_back(
          fmt::format("{} was swapped out, and was not searched for pointers.", format_size(swapped)));
    }
  }

  void read_block() {
    const uint64_t distance = numbers_.next(), usable = numbers_.next(), type = numbers_.next();
    const Range range{end_ + distance, end_ + distance + usable};
    if (usable == 0 || std::max({distance, usable, range.end}) > logformat::limits::kAddressEnd ||
        type >= graph_.type_names.size()) {
      throw FormatError("a list of references has an impossible block");
    }
    end_ = range.end;
    graph_.types.push_back(type);
    if (heap_ != nullptr) return add_call(range);
    const auto stand_in = stand_ins_.find({logformat::size_class_of(usable), type});
    graph_.stacks.push_back(stand_in != stand_ins_.end() ? stand_in->second : StackId::none);
    graph_.sizes.push_back(usable);
  }

  void add_call(Range range) {
    const Block* block = heap_->blocks.find(range.start);
    // An aligned block can start inside the one that its allocator knows of.
    if (block == nullptr || !block->live()) block = heap_->blocks.last_live_in(range);
    if (block != nullptr && block->call != Call::none) {
      is_last_word_spare_[graph_.block_count()] = block->address + block->size() + 8 <= range.end;
      graph_.is_inherited[graph_.block_count()] = trace_.process_of(block->thread) != heap_->process;
    }
    graph_.stacks.push_back(block != nullptr ? block->stack : StackId::none);
    graph_.sizes.push_back(block != nullptr ? block->size() : range.size());
  }

  // Until the sizes of all blocks are known, a target is doubled, and odd if it is pointed to at its last word.
  void read_references(uint64_t base) {
    graph_.starts.push_back(graph_.targets.size());
    const uint64_t count = numbers_.next();
    if (count >= UINT32_MAX - graph_.targets.size()) throw FormatError("a heap has too many references");
    for (uint64_t index = 0; index < count; ++index) {
      const auto reference = logformat::Reference::unpack(numbers_.next(), base);
      if (reference.block >= record_.blocks) throw FormatError("a reference names an unknown block");
      graph_.targets.push_back(2 * reference.block + (reference.is_to_last_word ? 1 : 0));
      base = reference.block;
    }
  }

  // If the program did not ask for a block's last word, a pointer to it is glibc's, and means the next chunk.
  void drop_pointers_to_chunks() {
    uint32_t kept = 0, at = 0;
    for (uint32_t& start : graph_.starts) {
      for (; at < start; ++at) {
        const uint32_t target = graph_.targets[at];
        if (target % 2 == 0 || !is_last_word_spare_[target / 2]) graph_.targets[kept++] = target / 2;
      }
      start = kept;
    }
    graph_.targets.resize(kept);
  }

  const Trace& trace_;
  logformat::References record_;
  const HeapLayout* heap_;
  NumberReader numbers_;
  StandIns stand_ins_;
  ReferenceGraph graph_;
  std::vector<bool> is_last_word_spare_;
  uint64_t end_ = 0;
};

}  // namespace

ReferenceGraph load_graph(const Trace& trace, uint32_t index, const HeapLayout* heap) {
  logformat::References record = logformat::RecordCursor<logformat::References>(trace.log()).at(index);
  if (record.sample >= trace.samples().size()) throw FormatError("a list of references names an unknown sample");
  return GraphLoader(trace, std::move(record), heap).load();
}

}  // namespace mprofiler::analyzer
