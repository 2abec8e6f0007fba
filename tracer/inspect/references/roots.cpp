#include "tracer/inspect/references/roots.h"

#include <algorithm>

#include "tracer/unwind/stack_walk.h"

namespace mprofiler::tracer {
namespace {

using logformat::ReferenceRoot;
using RootKind = ReferenceRoot::Kind;

struct StackFrame {
  DwarfRegisters registers{};
  uint64_t address = 0;
  const MappedModule* module = nullptr;
};

bool has_file_name(const MappedModule& module, std::initializer_list<std::string_view> starts) {
  const std::string_view path = module.code_mapping.name, name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

bool is_c_library(const MappedModule* module) {
  return module != nullptr && !module->is_program &&
         (module->is_loader || has_file_name(*module, {"libc.so", "libc-", "libpthread"}));
}

// Its frames save the registers of their callers, and work on their behalf.
bool is_system_code(const MappedModule* module) {
  return module == nullptr || module->is_vdso || is_c_library(module) || is_shim(*module) ||
         has_file_name(*module, {"libstdc++", "libc++"});
}

class RootNamer {
 public:
  RootNamer(const InspectedProcess& process, const BlockIndex& blocks, ModuleCatalogue& modules)
      : process_(process), blocks_(blocks), modules_(modules) {}

  void add_thread(const ScannedThread& scanned, WaitingThread waiting) {
    const InspectedThread& thread = scanned.thread;
    const size_t rest = add_root({.kind = RootKind::thread}, &thread);
    add_storage(scanned, rest);
    const std::vector<StackFrame> frames = unwind(scanned);
    const size_t first = thread.tid == waiting.tid ? first_frame_of_program(frames, waiting.is_exiting) : 0;
    const AddressSpan stack = scanned.live_stack;
    const bool ends_in_storage = !kStorageFollowsDescriptor && stack.end == thread.thread_pointer;
    const uint64_t top = ends_in_storage ? stack.end + program_storage().offset : stack.end;

    // The outermost frame is the entry point. What lies above it belongs to no function.
    size_t owner = rest;
    uint64_t end = top;
    std::map<std::pair<const MappedModule*, const char*>, size_t> by_function;
    for (size_t index = frames.size(); index-- > first;) {
      const auto& [registers, address, module] = frames[index];
      if (!is_system_code(module) && !(index + 1 == frames.size() && is_outermost(frames[index]))) {
        const char* symbol = names_of(*module).function_at(address - module->bias);
        const auto [entry, is_new] = by_function.try_emplace({module, symbol}, roots_.size());
        if (is_new) add_root(symbol_root(RootKind::frame, *module, symbol), &thread);
        owner = entry->second;
      }
      const uint64_t start = std::min(end, index == 0 ? stack.start : registers[kDwarfStackPointer]);
      add_part({start, end}, {.root = owner, .is_stack = true});
      end = start;
    }
    add_part({stack.start, end}, {.root = frames.empty() ? rest : kNobody, .is_stack = true});
    if (frames.empty()) return;

    // After a call, only the registers that a callee must preserve mean anything.
    const bool is_after_call = first != 0 || (thread.is_in_system_call && is_c_library(frames[0].module));
    for (unsigned number = 0; number < kDwarfReturnAddress; ++number) {
      if (!is_after_call || is_preserved_register(number)) add_pointer(frames[first].registers[number], true, owner);
    }
  }

  void add_word(PointerScan::RootWord word) {
    const auto place = blocks_.find(word.value);
    if (!place) return;
    const auto part = parts_.upper_bound(word.address);
    if (part == parts_.end() || part->second.start > word.address) {
      return add_reference(word.value, *place, root_outside_threads(word.address));
    }
    const Part& found = part->second;
    const size_t root = found.is_program_storage ? thread_variable(word.address - found.start, found.root) : found.root;
    if (root != kNobody) add_pointer(word.value, found.is_stack, root);
  }

  std::vector<NamedRoot> finish() && {
    std::erase_if(roots_, [](const NamedRoot& root) { return root.references.empty(); });
    return std::move(roots_);
  }

 private:
  static constexpr size_t kNobody = SIZE_MAX;
  // Of a thread's memory.
  struct Part {
    uint64_t start = 0;
    size_t root = kNobody;
    bool is_stack = false, is_program_storage = false;
  };

  ModuleNames& names_of(const MappedModule& module) { return modules_.of(process_, module); }

  ModuleNames::ThreadStorage program_storage() {
    const MappedModule* program = process_.modules().program();
    return program != nullptr ? names_of(*program).thread_storage() : ModuleNames::ThreadStorage();
  }

  const FrameRule* rule_of(const StackFrame& frame) {
    return frame.module != nullptr ? names_of(*frame.module).rule_at(frame.address - frame.module->bias) : nullptr;
  }

  bool is_outermost(const StackFrame& frame) {
    const FrameRule* rule = rule_of(frame);
    return rule != nullptr && rule->is_outermost;
  }

  // Innermost first. Empty if not even the registers are known.
  std::vector<StackFrame> unwind(const ScannedThread& scanned) {
    constexpr size_t kMostFrames = 1024;
    DwarfRegisters registers{};
    if (scanned.thread.registers.size() != registers.size()) return {};
    std::ranges::copy(scanned.thread.registers, registers.begin());
    const StackCopy copy(scanned.live_stack.start, scanned.stack_bytes);
    StackWalk walk(registers, copy, [&](uint64_t address) {
      const MapsLine* line = find_mapping(process_.maps(), address);
      return line != nullptr && line->is_executable;
    });
    std::vector<StackFrame> frames;
    do {
      frames.push_back({walk.registers(), walk.address(), process_.modules().at(walk.address())});
    } while (frames.size() < kMostFrames && walk.step(rule_of(frames.back())) == StackWalk::Step::moved &&
             scanned.live_stack.contains(walk.stack_pointer()));
    return frames;
  }

  // The frames of exit() lie where those of main were, and still show its pointers.
  static size_t first_frame_of_program(const std::vector<StackFrame>& frames, bool is_exiting) {
    const auto first = std::ranges::find_if(frames, [&](const StackFrame& frame) {
      return frame.module == nullptr || !(is_shim(*frame.module) || (is_exiting && is_c_library(frame.module)));
    });
    return first != frames.end() ? first - frames.begin() : 0;
  }

  void add_storage(const ScannedThread& scanned, size_t root) {
    const uint64_t pointer = scanned.thread.thread_pointer;
    if (pointer == 0) return;
    const uint64_t base = thread_register_of(process_, pointer), start = base + program_storage().offset;
    add_part({pointer, base > pointer ? base + 16 : pointer + kThreadDescriptorBytes}, {.root = root});
    if (base != 0) add_part({start, start + program_storage().bytes}, {.root = root, .is_program_storage = true});
  }

  void add_part(AddressSpan span, Part part) {
    part.start = span.start;
    if (span.start < span.end) parts_[span.end] = part;
  }

  static ReferenceRoot symbol_root(RootKind kind, const MappedModule& module, const char* symbol) {
    return {.kind = kind, .name = symbol != nullptr ? plain_name(symbol) : "", .module = module.code_mapping.name};
  }

  size_t add_root(ReferenceRoot record, const InspectedThread* thread = nullptr) {
    if (thread != nullptr) {
      record.tid = thread->tid;
      record.thread_name = thread->name;
    }
    roots_.push_back({.record = std::move(record)});
    return roots_.size() - 1;
  }

  size_t variable(const MappedModule& module, const char* symbol) {
    const auto [entry, is_new] = variables_.try_emplace({&module, symbol}, roots_.size());
    if (is_new) add_root(symbol_root(RootKind::variable, module, symbol));
    return entry->second;
  }

  // The copies of all threads are one root.
  size_t thread_variable(uint64_t offset, size_t otherwise) {
    const MappedModule& program = *process_.modules().program();
    const char* symbol = names_of(program).thread_variable_at(offset);
    return symbol != nullptr ? variable(program, symbol) : otherwise;
  }

  size_t root_outside_threads(uint64_t address) {
    if (const uint64_t page = address / kSmallestPage; page != std::exchange(last_page_, page)) {
      module_of_page_ = process_.modules().at(page * kSmallestPage + kSmallestPage - 1);
      if (module_of_page_ == nullptr) module_of_page_ = process_.modules().at(page * kSmallestPage);
    }
    if (const MappedModule* module = module_of_page_) {
      return variable(*module, names_of(*module).variable_at(address - module->bias));
    }
    const MapsLine* line = find_mapping(process_.maps(), address);
    const std::string_view name = line != nullptr ? line->name : std::string_view();
    const auto [entry, is_new] = mappings_.try_emplace(name, roots_.size());
    if (is_new) add_root({.kind = RootKind::mapping, .name = std::string(name)});
    return entry->second;
  }

  // malloc leaves pointers to chunks all over the stack and the registers.
  void add_pointer(uint64_t value, bool may_be_mallocs, size_t root) {
    const auto place = blocks_.find(value);
    if (place && !(may_be_mallocs && is_unlikely_target(value, *place))) add_reference(value, *place, root);
  }

  void add_reference(uint64_t value, const BlockIndex::Place& place, size_t root) {
    roots_[root].references.push_back({.block = place.number, .is_to_last_word = is_start_of_next_chunk(value, place)});
  }

  const InspectedProcess& process_;
  const BlockIndex& blocks_;
  ModuleCatalogue& modules_;
  std::vector<NamedRoot> roots_;
  std::map<uint64_t, Part> parts_;  // by their ends
  absl::flat_hash_map<std::pair<const MappedModule*, const char*>, size_t> variables_;
  absl::flat_hash_map<std::string_view, size_t> mappings_;
  uint64_t last_page_ = 0;
  const MappedModule* module_of_page_ = nullptr;
};

}  // namespace

std::vector<NamedRoot> name_roots(const InspectedProcess& process, const PointerScan& scan, const BlockIndex& blocks,
                                  ModuleCatalogue& modules, WaitingThread waiting) {
  RootNamer namer(process, blocks, modules);
  for (const ScannedThread& thread : scan.threads) namer.add_thread(thread, waiting);
  for (const PointerScan::RootWord word : scan.root_words) namer.add_word(word);
  return std::move(namer).finish();
}

}  // namespace mprofiler::tracer
