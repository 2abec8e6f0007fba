#include "tracer/inspect/module_allocator.h"

#include <algorithm>
#include <set>

#include "logformat/allocators/known_allocators.h"
#include "tracer/inspect/call_search.h"
#include "tracer/inspect/inspectors.h"
#include "tracer/inspect/module_contents.h"

namespace mprofiler::tracer {
namespace {

using allocators::Allocator;
using allocators::EntryPoint;
using allocators::Shape;

const AllocatorInspector* inspector_of(std::string_view name) {
  static const AllocatorInspector knows_nothing;
  const auto inspectors = all_inspectors();
  return inspectors.contains(name) ? inspectors.at(name) : &knows_nothing;
}

// CPython's mimalloc serves Python's objects, if it is used at all, and those are not malloc's blocks.
bool is_cpython(const FindFunction& find) { return static_cast<bool>(find("Py_GetVersion")); }

// Of the functions that a module may import.
bool is_allocating_function(std::string_view name) {
  static const auto names = [] {
    absl::flat_hash_set<std::string> found;
    const auto add = [&](const EntryPoint& entry) {
      if (entry.shape != Shape::allocates && entry.shape != Shape::allocates_or_throws &&
          entry.shape != Shape::stores_result)
        return;
      found.insert(entry.name);
      for (const Allocator& known : allocators::kReplacementAllocators) {
        for (const char* prefix : known.other_prefixes) {
          if (prefix != nullptr) found.insert(std::string(prefix) + entry.name);
        }
      }
    };
    std::ranges::for_each(allocators::kStandardFunctions, add);
    std::ranges::for_each(allocators::kExtensions, add);
    return found;
  }();
  return names.contains(absl::string_view(name.data(), name.size()));
}

class AllocatorFinder {
 public:
  // `contents` is null if only the module's exports are known.
  AllocatorFinder(FindFunction find, const ModuleContents* contents, uint64_t bias)
      : find_(std::move(find)), contents_(contents), bias_(bias) {}

  std::vector<ModuleAllocator> find_all() {
    if (find_("malloc")) add_standard();
    for (const Allocator& known : allocators::kReplacementAllocators) {
      for (const std::string& prefix : prefixes_of(known)) add_prefixed(known, prefix);
    }
    for (ModuleAllocator& allocator : found_) note_what_passes_on(allocator);
    if (contents_ != nullptr && find_("_Znwm") && !taken_.contains(find_("_Znwm").start)) add_own_operators();
    return std::move(found_);
  }

 private:
  using Kind = ModuleAllocator::Kind;

  ModuleAllocator start(Kind kind, const Allocator& known, const std::string& prefix) const {
    ModuleAllocator allocator{
        .kind = kind,
        .name = known.name,
        .inspector = inspector_of(known.name),
        .is_replacement = &known != &allocators::kGlibc && &known != &allocators::kUnknownAllocator};
    if (allocator.is_replacement && !known.usable_size_allocates) {
      allocator.usable_size = find_(prefix + "malloc_usable_size").start;
    }
    allocator.thread_cleanup = allocator.inspector->find_thread_cleanup(find_);
    for (const char* name : {"mmap", "munmap", "mremap", "brk", "sbrk", "syscall"}) {
      allocator.mapping_functions.push_back(find_(name));
    }
    return allocator;
  }

  AddressSpan in_file(AddressSpan span) const { return {span.start - bias_, span.end - bias_}; }

  CallSearch::Names recorded_functions() const {
    return [this](std::string_view name) { return is_allocating_function(name) || taken_.contains(find_(name).start); };
  }

  // Whether the function gets its blocks from another that is recorded. Only for when all known allocators are found.
  Calls reach_of(AddressSpan span) {
    if (contents_ == nullptr) return Calls::never;
    if (!search_) search_.emplace(*contents_, recorded_functions(), [](std::string_view) { return false; });
    return search_->reach_of(in_file(span).start);
  }

  bool takes_memory_from_kernel(AddressSpan span) const {
    const auto maps = [](std::string_view name) { return name == "mmap" || name == "mmap64" || name == "sbrk"; };
    return CallSearch(*contents_, maps, recorded_functions()).reach_of(in_file(span).start) != Calls::never;
  }

  // Of several names for one address, the first counts.
  void add(ModuleAllocator& allocator, std::span<const EntryPoint> entries, const std::string& prefix = "",
           const std::string& helper_prefix = "") {
    for (const EntryPoint& entry : entries) {
      const AddressSpan span = find_(prefix + entry.name);
      if (!span || !taken_.insert(span.start).second) continue;
      const char* helper = allocators::helper_for(entry.shape);
      allocator.functions.push_back({&entry, span, helper != nullptr ? find_(helper_prefix + helper).start : 0});
    }
  }

  // Whether the operators new and delete are the allocator's, so that new does what malloc does until that fails.
  bool has_operators_of(const Allocator& known) const {
    // Shorter functions may share an address only because the linker has merged equal code.
    constexpr uint64_t kSmallestRealFree = 64;
    const AddressSpan operator_new = find_("_Znwm"), release = find_("free");
    const auto is_defined = [&](const char* name) { return name != nullptr && find_(name); };
    const auto has_message = [&](const Allocator& any) {
      return contents_ != nullptr && any.operator_new_message != nullptr &&
             has_text(contents_->elf(), any.operator_new_message);
    };
    if (!operator_new) return false;
    if (is_defined(known.operator_new_alias)) return find_(known.operator_new_alias).start == operator_new.start;
    if (&known == &allocators::kGlibc) return false;
    // The last two need no symbol that stripping removes.
    return std::ranges::any_of(known.operator_new_helpers, is_defined) ||
           (release.end - release.start >= kSmallestRealFree && find_("_ZdlPv").start == release.start) ||
           (&known == &allocators::kUnknownAllocator
                ? std::ranges::any_of(allocators::kReplacementAllocators, has_message)
                : has_message(known));
  }

  void note_what_passes_on(ModuleAllocator& allocator) {
    for (AllocatorFunction& function : allocator.functions) {
      const Shape shape = function.entry->shape;
      const bool is_built_on_others = shape == Shape::copies_text || shape == Shape::copies_wide_text ||
                                      shape == Shape::reallocates_stored || shape == Shape::reallocates_or_throws ||
                                      shape == Shape::allocates_or_throws;
      function.may_pass_on =
          is_built_on_others && (!allocator.is_replacement || reach_of(function.span) != Calls::never);
    }
  }

  void add_standard() {
    const Allocator& known = allocators::identify_allocator([&](const char* name) { return find_(name).start; });
    ModuleAllocator allocator = start(Kind::standard, known, "");
    add(allocator, allocators::kStandardFunctions);
    add(allocator, allocators::kTuningFunctions);
    if (has_operators_of(known)) add(allocator, allocators::kOperators);
    add(allocator, allocators::kExtensions, "", known.prefix);
    if (allocator.is_replacement) add(allocator, allocators::kConstructors);
    found_.push_back(std::move(allocator));
  }

  std::set<std::string> prefixes_of(const Allocator& known) const {
    std::set<std::string> prefixes{known.prefix};
    for (const char* prefix : known.other_prefixes) {
      if (prefix == nullptr) continue;
      prefixes.insert(prefix);
      if (contents_ == nullptr) continue;
      for (std::string& other : contents_->prefixes_of(known.marker)) prefixes.insert(std::move(other));
    }
    prefixes.erase("");
    return prefixes;
  }

  void add_prefixed(const Allocator& known, const std::string& prefix) {
    // A linker drops the functions that are not called, so any one of each kind will do.
    const auto has_any = [&](std::initializer_list<const char*> names) {
      return std::ranges::any_of(names, [&](const char* name) { return static_cast<bool>(find_(prefix + name)); });
    };
    if (!has_any({"free", "sdallocx", "dallocx"}) || !has_any({"malloc", "mallocx", "malloc_aligned", "new"})) return;
    if (is_cpython(find_)) return;
    ModuleAllocator allocator = start(Kind::prefixed, known, prefix);
    add(allocator, allocators::kStandardFunctions, prefix);
    if (has_operators_of(known)) add(allocator, allocators::kOperators);
    add(allocator, allocators::kDerivedFunctions, prefix);
    add(allocator, known.functions, prefix, prefix);
    if (allocator.functions.empty()) return;
    add(allocator, allocators::kConstructors);
    found_.push_back(std::move(allocator));
  }

  void add_own_operators() {
    const Calls reach = reach_of(find_("_Znwm"));
    if (reach == Calls::always) return;
    const bool has_own_memory = reach == Calls::never || takes_memory_from_kernel(find_("_Znwm"));
    ModuleAllocator allocator = start(Kind::own_operators, allocators::kUnknownAllocator, "");
    add(allocator, allocators::kOperators);
    for (AllocatorFunction& function : allocator.functions) {
      function.may_pass_on = !has_own_memory;
      const std::string_view name = function.entry->name;
      // The other forms, if they are inlined, mostly leave a call of one of these.
      if (has_own_memory && (name == "_Znwm" || name == "_ZdlPv")) {
        allocator.is_partly_inlined |= contents_->is_inlined_somewhere(in_file(function.span));
      }
    }
    found_.push_back(std::move(allocator));
  }

  FindFunction find_;
  const ModuleContents* contents_;
  uint64_t bias_;
  std::set<uint64_t> taken_;  // the addresses of the functions in found_
  std::optional<CallSearch> search_;
  std::vector<ModuleAllocator> found_;
};

}  // namespace

std::vector<ModuleAllocator> find_allocators(const ElfFile& elf, uint64_t bias) {
  const ModuleContents contents(elf);
  const auto find = [&](std::string_view name) {
    const AddressSpan span = contents.function(name);
    return span ? AddressSpan{bias + span.start, bias + span.end} : span;
  };
  return AllocatorFinder(find, &contents, bias).find_all();
}

std::vector<ModuleAllocator> find_allocators(pid_t id, const ProcessMemory& memory, const MappedModule& module) {
  if (module.is_program) {
    const auto elf = ElfFile::open(open_for_reading(proc_path(id, "exe")));
    return elf ? find_allocators(*elf, module.bias) : std::vector<ModuleAllocator>();
  }
  const auto find = [&](std::string_view name) {
    const AddressSpan span = module.find_export(memory, name);
    // A shim may have pointed the usual name at itself.
    return span && !module.extent.contains(span.start) ? module.find_export(memory, "__libc_" + std::string(name))
                                                       : span;
  };
  return AllocatorFinder(find, nullptr, module.bias).find_all();
}

const ModuleAllocator* main_allocator(const std::vector<ModuleAllocator>& allocators) {
  auto found = std::ranges::find_if(allocators, &ModuleAllocator::is_replacement);
  if (found == allocators.end())
    found = std::ranges::find(allocators, ModuleAllocator::Kind::standard, &ModuleAllocator::kind);
  return found != allocators.end() ? &*found : nullptr;
}

std::string_view allocator_by_messages(const ElfFile& elf) {
  for (const Allocator& known : allocators::kReplacementAllocators) {
    if (known.message == nullptr || !has_text(elf, known.message)) continue;
    const ModuleContents contents(elf);
    return is_cpython([&](std::string_view name) { return contents.function(name); }) ? "" : known.name;
  }
  return {};
}

}  // namespace mprofiler::tracer
