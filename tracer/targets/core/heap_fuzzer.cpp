// Damages a real heap, and reads it. A heap is too large to be an input, so the input is a list of edits that are laid
// over the core file MPROFILER_FUZZ_CORE, whose heap belongs to the allocator MPROFILER_FUZZ_ALLOCATOR.
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "logformat/support/error.h"
#include "tracer/inspect/inspectors.h"
#include "tracer/targets/core/core_process.h"
#include "tracer/targets/core/reading_promises.h"

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);

// The core's process with some words changed and some pages unreadable.
class EditedProcess final : public InspectedProcess {
 public:
  explicit EditedProcess(const CoreProcess& original) : original_(&original) {}

  std::map<uint64_t, uint64_t> words;
  std::set<uint64_t> lost_pages;
  // If set, it gets the parts that are read.
  std::vector<AddressSpan>* reads = nullptr;

  size_t read_some(uint64_t address, void* bytes, size_t size) const override {
    if (const auto lost = lost_pages.lower_bound(address / kSmallestPage * kSmallestPage); lost != lost_pages.end()) {
      size = std::min(size, *lost - std::min(*lost, address));
    }
    size = original_->read_some(address, bytes, size);
    if (size == 0) return 0;
    if (reads != nullptr) reads->push_back({address, address + size});
    for (auto word = words.lower_bound(address / kWord * kWord); word != words.end() && word->first < address + size;
         ++word) {
      const uint64_t start = std::max(word->first, address), end = std::min(word->first + kWord, address + size);
      std::memcpy(static_cast<char*>(bytes) + (start - address),
                  reinterpret_cast<const char*>(&word->second) + (start - word->first), end - start);
    }
    return size;
  }
  const std::vector<MapsLine>& maps() const override { return original_->maps(); }
  const MappedModules& modules() const override { return original_->modules(); }
  const std::vector<InspectedThread>& threads() const override { return original_->threads(); }
  std::vector<AddressSpan> written_parts(AddressSpan span) const override { return original_->written_parts(span); }
  std::optional<ElfFile> open_file(const MappedModule& module) const override { return original_->open_file(module); }
  std::string why_unreadable(uint64_t address) const override { return original_->why_unreadable(address); }

 private:
  const CoreProcess* original_;
};

struct Edit {
  enum class Change : uint8_t { set, set_small, flip_bit, add, set_byte, copy, point_at_self, point_at, lose_page };
  static constexpr uint8_t kChanges = 9;
  uint8_t change;
  uint8_t mangles;  // in one case of four
  uint16_t unused;
  uint32_t word;
  uint64_t value;
};

class HeapFuzzer {
 public:
  HeapFuzzer(const char* core, const char* allocator)
      : core_({.core = core}), inspector_(all_inspectors().at(allocator)) {
    for (const AddressSpan span : core_.written().anonymous) written_bytes_ += span.size();
    EditedProcess process(core_);
    std::vector<AddressSpan> reads;
    process.reads = &reads;
    reader_ = inspector_->find_heap(process);
    expect(reader_ != nullptr, "the core has a heap of that allocator");
    const HeapReading reading = read(*reader_, process, true);
    expect(!reading.runs.empty() && reading.record.problems.empty(), "the undamaged heap is read in full");
    group_words(reads);
  }

  // The first byte says how to read, and the edits follow.
  void run(std::string_view input) const {
    if (input.empty()) return;
    const bool looks_again = (input[0] & 3) == 1, wants_blocks_in_use = (input[0] & 12) != 12;
    EditedProcess process(core_);
    for (input.remove_prefix(1); input.size() >= sizeof(Edit); input.remove_prefix(sizeof(Edit))) {
      Edit edit;
      std::memcpy(&edit, input.data(), sizeof edit);
      apply(edit, process);
    }
    // A reader also meets damage that came after it was made.
    std::unique_ptr<HeapReader> found;
    try {
      if (looks_again) found = inspector_->find_heap(process);
    } catch (const Error&) {
      return;
    }
    if (looks_again && found == nullptr) return;
    expect_promises_kept(read(looks_again ? *found : *reader_, process, wants_blocks_in_use));
  }

 private:
  HeapReading read(const HeapReader& reader, const InspectedProcess& process, bool wants_blocks_in_use) const {
    ReadingBuilder builder(written_bytes_, wants_blocks_in_use);
    try {
      reader.read(process, builder);
    } catch (const ReadingBuilder::Overflow&) {
      builder.add_problem("The structures describe more than fits in memory.");
    }
    return std::move(builder).finish(process.threads());
  }

  // A letter for what a word looks like. The program fills its blocks with one byte, which marks their contents.
  char shape_of(uint64_t value) const {
    constexpr uint64_t kFilling = 0x5a5a5a5a5a5a5a5a;
    if (value == 0 || value == kFilling) return value == 0 ? '0' : 'f';
    return find_mapping(core_.maps(), value) != nullptr ? 'p' : value <= UINT32_MAX ? 's' : 'l';
  }

  // Readers fetch whole pages, most of which is zeros, contents and long tables. Words are therefore grouped by the
  // shapes of their neighbours, and each group is as likely to be edited as any other, however small it is.
  void group_words(const std::vector<AddressSpan>& reads) {
    constexpr size_t kNeighbours = 2;
    std::set<uint64_t> pages;
    for (const AddressSpan read : reads) {
      for (uint64_t page = read.start / kSmallestPage * kSmallestPage; page < read.end; page += kSmallestPage)
        pages.insert(page);
    }
    std::map<std::string, std::vector<uint64_t>> by_shapes;
    for (const uint64_t page : pages) {
      const auto words = core_.read<std::array<uint64_t, kSmallestPage / kWord>>(page);
      if (!words || core_.written_parts({page, page + kSmallestPage}).empty()) continue;
      std::string shapes(kNeighbours, '0');
      for (const uint64_t word : *words) shapes += shape_of(word);
      shapes.append(kNeighbours, '0');
      // Static data is kept apart, since other data far outnumbers it.
      const std::string place = core_.modules().at(page) != nullptr ? "module " : "";
      for (size_t index = 0; index < words->size(); ++index) {
        if (shapes[index + kNeighbours] == 'f') continue;
        by_shapes[place + shapes.substr(index, 2 * kNeighbours + 1)].push_back(page + index * kWord);
      }
    }
    for (auto& [shapes, addresses] : by_shapes) groups_.push_back(std::move(addresses));
    expect(!groups_.empty(), "the reader reads the allocator's structures");
  }

  uint64_t choose(uint32_t number) const {
    const std::vector<uint64_t>& group = groups_[(number & 0xffff) % groups_.size()];
    return group[(number >> 16) % group.size()];
  }

  void apply(const Edit& edit, EditedProcess& process) const {
    const uint64_t address = choose(edit.word), other = choose(edit.value);
    const uint64_t old = process.read<uint64_t>(address).value_or(0), shift = edit.value >> 8 & 56;
    const uint64_t small = edit.value % 256 - 128;  // it wraps around, and so may be negative
    // glibc mixes the address of a list's link into it.
    const uint64_t mask = edit.mangles % 4 == 0 ? address >> 12 : 0;
    uint64_t& word = process.words[address];
    switch (static_cast<Edit::Change>(edit.change % Edit::kChanges)) {
      case Edit::Change::set:
        word = edit.value;
        break;
      case Edit::Change::set_small:
        word = small;
        break;
      case Edit::Change::flip_bit:
        word = old ^ uint64_t { 1 } << edit.value % 64;
        break;
      case Edit::Change::add:
        word = old + (small << (edit.value >> 8) % 24);
        break;
      case Edit::Change::set_byte:
        word = (old & ~(uint64_t{0xff} << shift)) | (edit.value & 0xff) << shift;
        break;
      case Edit::Change::copy:
        word = process.read<uint64_t>(other).value_or(0);
        break;
      case Edit::Change::point_at_self:
        word = (address - edit.value % 16 * kWord) ^ mask;
        break;
      case Edit::Change::point_at:
        word = other ^ mask;
        break;
      case Edit::Change::lose_page:
        process.lost_pages.insert(address / kSmallestPage * kSmallestPage);
        break;
    }
  }

  CoreProcess core_;
  const AllocatorInspector* inspector_;
  std::unique_ptr<HeapReader> reader_;
  uint64_t written_bytes_ = 0;
  // The words to edit, among those that the undamaged reading reads.
  std::vector<std::vector<uint64_t>> groups_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const HeapFuzzer fuzzer = [] {
    const char *core = std::getenv("MPROFILER_FUZZ_CORE"), *allocator = std::getenv("MPROFILER_FUZZ_ALLOCATOR");
    expect(core != nullptr && allocator != nullptr, "MPROFILER_FUZZ_CORE and MPROFILER_FUZZ_ALLOCATOR are set");
    return HeapFuzzer(core, allocator);
  }();
  fuzzer.run({data, size});
  return 0;
}

}  // namespace mprofiler::tracer
