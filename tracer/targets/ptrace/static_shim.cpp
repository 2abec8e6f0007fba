#include "tracer/targets/ptrace/static_shim.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/allocators/known_allocators.h"
#include "logformat/ring/static_program.h"
#include "logformat/support/page_size.h"
#include "tracer/inspect/module_allocator.h"
#include "tracer/os/unwind_index.h"
#include "tracer/targets/function_start.h"
#include "tracer/targets/ptrace/inner_calls.h"
#include "tracer/targets/ptrace/mapped_shim.h"

namespace mprofiler::tracer {
namespace {

// Nothing can tell LLVM's unwinder of the shim's frames.
bool throws_past_unknown_unwinder(const ModuleContents& contents) {
  if (!contents.function("_Unwind_RaiseException") || contents.function("uw_frame_state_for")) return false;
  return std::ranges::any_of(find_allocators(contents.elf()), [](const ModuleAllocator& allocator) {
    return std::ranges::any_of(allocator.functions, [](const AllocatorFunction& function) {
      return function.entry->shape == allocators::Shape::allocates_or_throws;
    });
  });
}

class StaticLoader {
 public:
  StaticLoader(const ElfFile& elf, const ProcessMemory& memory, const MappedModules& modules)
      : contents_(elf), variables_(elf.variables()), memory_(memory), modules_(modules), program_(*modules.program()) {
    if (!contents_.function(ring::kStaticStart)) throw Error("it does not start as a program with glibc does");
    if (throws_past_unknown_unwinder(contents_)) throw Error("its exceptions could not pass through the shim");
    has_glibc_malloc_ =
        &allocators::identify_allocator([&](const char* name) { return find(name); }) == &allocators::kGlibc;
  }

  void load(Tracee tracee, const std::string& shim_path) {
    describe_modules(shim_path);
    const std::vector<const char*> replaced = functions_to_replace();
    std::optional<UnwindIndex> index;
    if (!program_.unwind_index) index.emplace(contents_.elf());
    const uint64_t bytes = replaced.size() * kTrampolineBytes + (index ? index->bytes() : 0);
    std::optional<MappedShim> shim;
    {
      BorrowedThread thread(tracee, memory_, modules_, 0, idle_for(10'000'000'000));
      shim.emplace(thread, tracee.tid(), shim_path);
      space_ = map_code_near(thread, read_maps(tracee.tid()), program_, page_ceil(bytes + 1));
    }
    shim->relocate(memory_, [this](std::string_view name) { return find_variable(name); });
    described_.shim = {.bias = shim->bias(), .dynamic_section = shim->dynamic_section()};

    if (index) add_unwind_index(*index);
    for (const char* name : replaced) add_replaced(name, *shim);
    for (const char* name : ring::kStaticLookups) add_symbol(name, find(name));
    // By these the shim knows that it was not attached, and whose malloc it is. Any other gets the usual detours.
    add_symbol("gnu_get_libc_version", shim->address_of("gnu_get_libc_version"));
    const char* marker = has_glibc_malloc_ ? allocators::kGlibc.marker : "malloc";
    add_symbol(marker, find(marker));

    write(space_, code_);
    write(shim->address_of("program"), bytes_of(described_));
    bypass_hooks_in_inner_calls();
    for (const auto& [function, detour] : detours_) {
      if (function != find(ring::kStaticStart)) write(function, detour.entry_jump);
    }
    write(find(ring::kStaticStart), detours_.at(find(ring::kStaticStart)).entry_jump);
  }

 private:
  // 0 if there is no such symbol.
  uint64_t find(std::string_view name) const {
    const AddressSpan function = contents_.function(name);
    return function ? program_.bias + function.start : find_variable(name);
  }

  uint64_t find_variable(std::string_view name) const {
    const auto variable = std::ranges::find(variables_, name, &ElfFile::Symbol::name);
    return variable != variables_.end() ? program_.bias + variable->address : 0;
  }

  void write(uint64_t address, std::string_view bytes) const {
    if (!memory_.write(address, bytes)) throw_errno("its code cannot be written to");
  }

  std::vector<const char*> functions_to_replace() const {
    std::vector<const char*> names{ring::kStaticStart};
    names.insert(names.end(), std::begin(ring::kStaticMappingFunctions), std::end(ring::kStaticMappingFunctions));
    names.insert(names.end(), std::begin(ring::kStaticOtherFunctions), std::end(ring::kStaticOtherFunctions));
    if (has_glibc_malloc_) {
      for (const auto& entry : allocators::kStandardFunctions) names.push_back(entry.name);
      for (const auto& entry : allocators::kTuningFunctions) names.push_back(entry.name);
    }
    std::erase_if(names, [&](const char* name) { return !contents_.function(name); });
    return names;
  }

  void describe_modules(const std::string& shim_path) {
    described_.program = {.bias = program_.bias, .dynamic_section = program_.extent.start + EI_ABIVERSION};
    for (const MappedModule& module : modules_.all()) {
      if (module.is_vdso) described_.vdso = {.bias = module.bias, .dynamic_section = module.dynamic_section};
    }
    described_.page_size = page_size();
    shim_path.copy(described_.shim_path, sizeof described_.shim_path - 1);
    for (const Elf64_Phdr& segment : contents_.elf().program_headers()) {
      add_segment(segment);
      if (segment.p_type == PT_TLS) described_.errno_offset += thread_data_offset(segment);
    }
    const std::vector<ElfFile::Symbol> variables = contents_.elf().thread_variables();
    const auto error_number = std::ranges::find(variables, std::string_view("errno"), &ElfFile::Symbol::name);
    if (error_number == variables.end()) throw Error("it lacks the symbol errno");
    described_.errno_offset += static_cast<int64_t>(error_number->address);
  }

  void add_segment(const Elf64_Phdr& segment) {
    if (described_.segment_count == std::size(described_.segments)) throw Error("it has too many segments");
    described_.segments[described_.segment_count++] = segment;
  }

  void add_unwind_index(const UnwindIndex& index) {
    const uint64_t address = space_ + code_.size() - program_.bias;
    add_segment({.p_type = PT_GNU_EH_FRAME, .p_vaddr = address, .p_memsz = index.bytes()});
    code_ += index.placed_at(address);
  }

  void add_symbol(std::string_view name, uint64_t address, uint64_t hook = 0) {
    if (address == 0) return;
    ring::StaticSymbol& symbol = described_.symbols[described_.symbol_count++];
    symbol = {.address = address, .hook = hook, .target = name == ring::kStaticStart ? hook : address};
    name.copy(symbol.name, sizeof symbol.name - 1);
  }

  // Of several names for one function, the first has its hook called.
  void add_replaced(const char* name, const MappedShim& shim) {
    const AddressSpan span = contents_.function(name);
    const uint64_t function = program_.bias + span.start;
    if (!detours_.contains(function)) {
      TrampolinePlan plan = read_function(memory_, {function, function + span.size()});
      plan.detour = TrampolinePlan::Detour::through_slot;
      plan.data = shim.address_of("program") + offsetof(ring::StaticProgram, symbols) +
                  described_.symbol_count * sizeof(ring::StaticSymbol) + offsetof(ring::StaticSymbol, target);
      auto detour = build_trampoline(plan, space_ + code_.size());
      if (!detour) throw Error(fmt::format("the start of its {} cannot be patched", name));
      code_ += detour->code;
      detours_.emplace(function, std::move(*detour));
    }
    add_symbol(name, detours_.at(function).original, shim.address_of(name));
  }

  void bypass_hooks_in_inner_calls() const {
    std::set<uint64_t> replaced;
    for (const auto& [function, detour] : detours_) replaced.insert(function - program_.bias);
    for (const InnerCall& call : find_inner_calls(contents_, memory_, program_.bias, replaced, has_glibc_malloc_)) {
      const uint64_t next = program_.bias + call.next;
      const uint32_t last_bytes = memory_.read<uint32_t>(next - sizeof last_bytes).value_or(0);
      write(next - sizeof last_bytes,
            bytes_of(with_target(last_bytes, next, detours_.at(program_.bias + call.target).original)));
    }
  }

  const ModuleContents contents_;
  const std::vector<ElfFile::Symbol> variables_;
  const ProcessMemory& memory_;
  const MappedModules& modules_;
  const MappedModule& program_;
  bool has_glibc_malloc_ = false;
  ring::StaticProgram described_{};
  uint64_t space_ = 0;  // for code_, near the program
  std::string code_;
  std::map<uint64_t, Trampoline> detours_;  // by function
};

static_assert(std::size(ring::kStaticMappingFunctions) + std::size(ring::kStaticOtherFunctions) +
                  std::size(allocators::kStandardFunctions) + std::size(allocators::kTuningFunctions) +
                  std::size(ring::kStaticLookups) + 3 <=
              ring::StaticProgram::kMostSymbols);

}  // namespace

void load_shim_into_static_program(Tracee tracee, const std::string& shim_path) {
  const ProcessMemory memory(tracee.tid());
  const MappedModules modules(tracee.tid(), memory);
  const auto elf = ElfFile::open(open_for_reading(proc_path(tracee.tid(), "exe")));
  if (!elf || modules.program() == nullptr) throw Error("its memory cannot be read");
  StaticLoader(*elf, memory, modules).load(tracee, shim_path);
}

}  // namespace mprofiler::tracer
