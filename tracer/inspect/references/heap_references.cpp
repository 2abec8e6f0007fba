#include "tracer/inspect/references/heap_references.h"

#include <fmt/core.h>

#include <algorithm>

namespace mprofiler::tracer {
namespace {

using logformat::Reference;
using logformat::ReferencePart;

class NumberWriter {
 public:
  NumberWriter(logformat::LogWriter& log, logformat::References& record) : log_(log), record_(record) {}

  void add(uint64_t number) {
    part_.numbers.push_back(number);
    if (part_.numbers.size() == ReferencePart::kMostNumbers) flush();
  }

  void add(const std::vector<Reference>& references, uint64_t base) {
    add(references.size());
    for (const Reference& reference : references) add(reference.packed(std::exchange(base, reference.block)));
  }

  void flush() {
    if (part_.numbers.empty()) return;
    const uint32_t index = log_.add(part_);
    if (record_.part_count++ == 0) record_.first_part = index;
    part_.numbers.clear();
  }

 private:
  logformat::LogWriter& log_;
  logformat::References& record_;
  ReferencePart part_;
};

// A record has room for only so many. The others join the last.
void limit_roots(std::vector<NamedRoot>& roots) {
  constexpr size_t kMostRoots = logformat::limits::kRecordItems / 4;
  if (roots.size() <= kMostRoots) return;
  NamedRoot others{.record = {.name = "[other roots]"}};
  for (; roots.size() >= kMostRoots; roots.pop_back()) {
    std::ranges::copy(roots.back().references, std::back_inserter(others.references));
  }
  roots.push_back(std::move(others));
}

}  // namespace

HeapReferences::HeapReferences(const InspectedProcess& process, const HeapReading& reading, PointerScan scan,
                               ModuleCatalogue& modules, WaitingThread waiting)
    : scan_(std::move(scan)), blocks_(reading), roots_(name_roots(process, scan_, blocks_, modules, waiting)) {
  scan_.root_words = {};
  name_classes(process, modules);
  keep_objects_of_allocator();
  limit_roots(roots_);
  const auto unknown =
      std::ranges::count_if(scan_.threads, [](const ScannedThread& one) { return !one.thread.has_all_registers; });
  if (unknown == 0) return;
  scan_.problems.push_back(fmt::format("The registers of {} are unknown, since {} could not be stopped.",
                                       unknown == 1 ? "one thread" : fmt::format("{} threads", unknown),
                                       unknown == 1 ? "it" : "they"));
}

void HeapReferences::name_classes(const InspectedProcess& process, ModuleCatalogue& modules) {
  constexpr size_t kMostClasses = logformat::limits::kRecordItems / 16;
  absl::flat_hash_map<std::string, uint32_t> numbers{{"", 0}};
  class_of_table_.push_back(0);
  for (const auto& [address, mangled_class] : scan_.virtual_tables) {
    std::string symbol = "_ZTV" + mangled_class;
    if (const MappedModule* module = mangled_class.empty() ? process.modules().at(address) : nullptr) {
      if (const char* found = modules.of(process, *module).variable_at(address - module->bias)) symbol = found;
    }
    const std::string name = classes_.size() < kMostClasses ? class_of_virtual_table(symbol) : "";
    const auto [entry, is_new] = numbers.try_emplace(name, numbers.size());
    if (is_new) classes_.push_back(name);
    class_of_table_.push_back(entry->second);
  }
}

// tcmalloc drops one object on purpose when it starts, and no program can do anything about that.
void HeapReferences::keep_objects_of_allocator() {
  const auto found = std::ranges::find(classes_, "MallocExtension");
  if (found == classes_.end()) return;
  NamedRoot& root = roots_.emplace_back(NamedRoot{.record = {.name = "[tcmalloc]"}});
  for (uint64_t number = 0; number < scan_.blocks.size(); ++number) {
    if (class_of_table_[scan_.blocks[number].virtual_table] != found - classes_.begin() + 1) continue;
    root.references.push_back({.block = number});
  }
}

uint64_t HeapReferences::bytes_in_log() const {
  constexpr uint64_t kPerBlock = 6, kPerReference = 4, kPerName = 256;
  uint64_t references = scan_.block_words.size();
  for (const NamedRoot& root : roots_) references += root.references.size();
  return scan_.blocks.size() * kPerBlock + references * kPerReference + (roots_.size() + classes_.size()) * kPerName;
}

std::vector<std::string> HeapReferences::split_kinds_by_class(HeapReading& reading) const {
  constexpr size_t kMostKinds = logformat::limits::kRecordItems / 2;
  std::vector<logformat::BlockKind>& kinds = reading.record.kinds;
  std::vector<std::string> class_of_kind(kinds.size());
  if (classes_.empty()) return class_of_kind;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> split_kinds;
  const auto kind_for = [&](uint32_t kind, uint32_t number) {
    if (number == 0 || kinds.size() >= kMostKinds) return kind;
    const auto [entry, is_new] = split_kinds.try_emplace({kind, number}, kinds.size());
    if (is_new) {
      kinds.push_back(kinds[kind]);
      kinds.back().blocks = 0;
      class_of_kind.push_back(classes_[number - 1]);
    }
    --kinds[kind].blocks;
    ++kinds[entry->second].blocks;
    return entry->second;
  };

  auto block = scan_.blocks.begin();
  for (std::deque<HeapReading::Run> whole = std::exchange(reading.runs, {}); !whole.empty(); whole.pop_front()) {
    const HeapReading::Run run = whole.front();
    if (kinds[run.kind].state != logformat::BlockKind::State::in_use) {
      reading.runs.push_back(run);
      continue;
    }
    for (uint32_t index = 0; index < run.count; ++index, ++block) {
      const uint32_t kind = kind_for(run.kind, class_of_table_[block->virtual_table]);
      if (index == 0 || reading.runs.back().kind != kind) {
        reading.runs.push_back({.address = run.address + index * kinds[kind].stride, .kind = kind});
      }
      ++reading.runs.back().count;
    }
  }
  return class_of_kind;
}

// Whether it may be what one of glibc's free lists pointed to: a chunk, or a bin.
bool HeapReferences::is_chunk(uint64_t address) const {
  if (address % 16 != 0) return false;
  if (const auto place = blocks_.find(address)) return is_start_of_next_chunk(address, *place);
  const auto above = std::ranges::upper_bound(scan_.allocator_memory, address, {}, &AddressSpan::end);
  return above != scan_.allocator_memory.end() && above->contains(address);
}

// A block keeps the links that it had as a free chunk until the program writes over them.
void HeapReferences::take_references(uint32_t word_count, std::vector<Reference>& references) {
  std::deque<uint64_t>& words = scan_.block_words;
  references.clear();
  for (uint64_t before = 0; word_count > 0; --word_count) {
    const uint64_t word = words.front(), address = word & ~PointerScan::kStartsPair;
    words.pop_front();
    const uint64_t partner = word != address && word_count > 1 ? words.front() : before;
    before = word != address ? address : 0;
    const auto place = blocks_.find(address);
    if (!place || (is_unlikely_target(address, *place) && is_chunk(partner))) continue;
    const Reference reference{.block = place->number, .is_to_last_word = is_start_of_next_chunk(address, *place)};
    if (references.empty() || references.back().packed(0) != reference.packed(0)) references.push_back(reference);
  }
}

void HeapReferences::write(logformat::LogWriter& log, uint32_t sample, const std::vector<std::string>& problems) && {
  logformat::References record{.sample = sample, .types = classes_, .problems = problems};
  std::ranges::copy(scan_.problems, std::back_inserter(record.problems));
  NumberWriter numbers(log, record);
  std::vector<Reference> references;
  uint64_t end = 0;
  blocks_.for_each([&](AddressSpan block) {
    const PointerScan::Block scanned = scan_.blocks.front();
    scan_.blocks.pop_front();
    numbers.add(block.start - std::exchange(end, block.end));
    numbers.add(block.size());
    numbers.add(class_of_table_[scanned.virtual_table]);
    take_references(scanned.word_count, references);
    numbers.add(references, record.blocks++);
    record.bytes += block.size();
  });
  for (NamedRoot& root : roots_) {
    numbers.add(root.references, 0);
    record.roots.push_back(std::move(root.record));
  }
  numbers.flush();
  log.add(record);
}

}  // namespace mprofiler::tracer
