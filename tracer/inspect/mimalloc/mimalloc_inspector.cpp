#include "tracer/inspect/mimalloc/mimalloc_inspector.h"

#include <fmt/core.h>

#include "logformat/support/error.h"
#include "tracer/arch/arch.h"
#include "tracer/inspect/interface/module_search.h"
#include "tracer/inspect/mimalloc/mimalloc_reader.h"
#include "tracer/inspect/mimalloc/structures.h"

namespace mprofiler::tracer {
namespace {

constexpr std::string_view kKnownMimalloc = "2.0.9";

// From the code of mi_version, which returns a constant. Empty if there is no such function.
std::string mimalloc_version(const ModuleSearch& search) {
  const uint64_t function = search.symbol("mi_version");
  const std::string bytes = function != 0 ? search.process().read_bytes(function, 16) : "";
  const uint32_t number = constant_returned_by(bytes).value_or(0);
  if (number == 0) return "";
  // Later versions have two digits for the last part, and then for the middle one too.
  if (number >= 10000) return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
  if (number >= 1000) return fmt::format("{}.{}.{}", number / 1000, number / 100 % 10, number % 100);
  return fmt::format("{}.{}.{}", number / 100, number / 10 % 10, number % 10);
}

// The table shows any version of mimalloc, even without symbols. It is found by its second entry, once that is set.
uint64_t find_mimalloc_options(const ModuleSearch& search) {
  const InspectedProcess& process = search.process();
  const auto is_named = [&](uint64_t entry, std::string_view name) {
    const auto option = process.read<mimalloc::Option>(entry);
    return option && search.module().extent.contains(option->name) &&
           process.read_text(option->name, name.size() + 1) == name;
  };
  constexpr uint64_t kState = offsetof(mimalloc::Option, state), kNumberOne = uint64_t{1} << 32;
  const uint64_t found = search.find_word(ModuleSearch::Part::initialised, [&](uint64_t address, uint64_t word) {
    if (word != kNumberOne + 1 && word != kNumberOne + 2) return false;
    const uint64_t second = address - kState;
    return is_named(second, "show_stats") && (is_named(second - sizeof(mimalloc::Option), "show_errors") ||
                                              is_named(second - offsetof(mimalloc::Option, older_name), "show_errors"));
  });
  return found != 0 ? found - kState - sizeof(mimalloc::Option) : 0;
}

// It and its thread's data point to each other, and its first queues are for blocks of one and two words.
uint64_t find_main_heap(const ModuleSearch& search) {
  constexpr uint64_t kNear = 64 << 10;  // they come from one source file
  return search.find_word(ModuleSearch::Part::initialised, [&](uint64_t address, uint64_t word) {
    if (word < address - kNear || word > address + kNear) return false;
    if (search.process().read<uint64_t>(word + mimalloc::kFirstHeapInThreadData) != address) return false;
    const auto heap = search.process().read<mimalloc::Heap>(address);
    return heap && heap->queues[1].block_size == 8 && heap->queues[2].block_size == 16;
  });
}

bool is_mimalloc_function(std::string_view name) { return name.starts_with("mi_") || name.starts_with("_mi_"); }

std::unique_ptr<HeapReader> make_mimalloc_reader(const ModuleSearch& search, uint64_t options) {
  const std::string version = mimalloc_version(search);
  if (search.constants().empty()) {
    throw Error(fmt::format("The mimalloc in {} cannot be read without that file.", search.path()));
  }
  if (version.empty()) {
    throw Error(fmt::format("The mimalloc in {} cannot be read: without the symbol mi_version, its version is unknown.",
                            search.path()));
  }
  const auto refusal = [&](std::string_view why) {
    return Error(fmt::format("mimalloc {} in {} cannot be read: {}.", version, search.path(), why));
  };
  if (version != kKnownMimalloc) throw refusal(fmt::format("only version {} is understood", kKnownMimalloc));
  if (search.has_text("corrupted free list entry"))
    throw refusal("it is a secure or debug build, which encodes its lists");

  const uint64_t main_heap = find_main_heap(search);
  if (main_heap == 0) {
    if (const auto why = search.why_data_is_unreadable()) throw refusal("a part of its data " + *why);
    if (options == 0) return nullptr;
    throw refusal("its main heap is damaged, or not laid out as in a default build");
  }
  if (search.process().read<uint64_t>(main_heap + offsetof(mimalloc::Heap, cookie)) == 0) return nullptr;
  return std::make_unique<mimalloc::Reader>(HeapReader::Identity{.allocator = "mimalloc",
                                                                 .version = version,
                                                                 .path = search.path(),
                                                                 .code = search.code(is_mimalloc_function)},
                                            mimalloc::Reader::Variables{.main_heap = main_heap, .options = options});
}

class MimallocInspector final : public AllocatorInspector {
 public:
  std::unique_ptr<HeapReader> find_heap(const InspectedProcess& process) const override {
    const MappedModule* library = ModuleSearch::find_library(process, "mi_malloc", "libmimalloc");
    const MappedModule* module = library != nullptr ? library : process.modules().program();
    // CPython's copy serves Python's objects, if it is used at all, and those are not malloc's blocks.
    if (module == nullptr || module->find_export(process, "Py_GetVersion")) return nullptr;
    const ModuleSearch search(process, *module);
    const uint64_t options = find_mimalloc_options(search);
    return library != nullptr || options != 0 ? make_mimalloc_reader(search, options) : nullptr;
  }
};

}  // namespace

const AllocatorInspector& mimalloc_inspector() {
  static const MimallocInspector inspector;
  return inspector;
}

}  // namespace mprofiler::tracer
