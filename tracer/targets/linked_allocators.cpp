#include "tracer/targets/linked_allocators.h"

#include <fmt/core.h>

#include <filesystem>

#include "logformat/support/page_size.h"
#include "tracer/arch/arch.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

constexpr size_t kDetourBytes = sizeof(ring::LinkedFunction) + kTrampolineBytes;

ring::LinkedFunction::Role role_of(const ModuleAllocator& allocator, const ModuleFile& file) {
  using Role = ring::LinkedFunction::Role;
  if (allocator.kind == ModuleAllocator::Kind::own_operators) return Role::own_operator;
  const std::string name = std::filesystem::path(file.record.path).filename();
  return name.starts_with(fmt::format("lib{}", allocator.name)) ? Role::in_own_library : Role::linked_in;
}

bool is_detoured(const ProcessMemory& memory, const TrampolinePlan& plan) {
  const auto backup = find_backup(plan.function, plan.code);
  return backup && read_backup(memory.read_bytes(*backup, kBackupBytes));
}

}  // namespace

const std::vector<ModuleAllocator>& AllocatorCatalogue::linked_into(const ModuleFile& file) {
  const auto [entry, is_new] = linked_.try_emplace(&file);
  if (const auto elf = is_new ? ElfFile::open(file.file) : std::nullopt) {
    entry->second = find_allocators(*elf);
    // Any other malloc is the C library's, the loader's, the shim's, or a wrapper of one of these.
    if (!entry->second.empty() && entry->second.front().kind == ModuleAllocator::Kind::standard &&
        !entry->second.front().is_replacement) {
      std::erase_if(entry->second, [](const auto& allocator) { return !allocator.is_replacement; });
    }
  }
  return entry->second;
}

std::string_view AllocatorCatalogue::hidden_in(const ModuleFile& file) {
  const auto [entry, is_new] = hidden_.try_emplace(&file);
  if (const auto elf = is_new ? ElfFile::open(file.file) : std::nullopt) entry->second = allocator_by_messages(*elf);
  const bool is_found = std::ranges::count(linked_into(file), entry->second, &ModuleAllocator::name) != 0;
  return is_found ? "" : entry->second;
}

void LinkedAllocators::add(const AddressSpace::LoadedFile& module) {
  using Origin = logformat::Process::Origin;
  const ModuleFile& file = *module.file;
  const logformat::Process& process = image_.record();
  const bool is_program = program_ == nullptr;
  if (is_program) program_ = &file;
  // The shim has hooks for the module that provides malloc. The program's own malloc has run before the shim did.
  if (is_program ? defines_malloc_ : file.record.path == process.allocator_path) return;
  // A forked child has its parent's detours.
  if (!has_served_ && process.origin == Origin::fork) return;
  for (const ModuleAllocator& allocator : catalogue_.linked_into(file)) {
    if (!has_served_ && process.origin == Origin::attach) {
      if (allocator.is_replacement || !allocator.functions.front().may_pass_on)
        report(file, allocator, "it was loaded before the attach");
    } else if (waiting_.empty() || waiting_.back().start != module.start) {
      waiting_.push_back(module);
    }
  }
}

void LinkedAllocators::serve(ring::DetourRequest& request) {
  has_served_ = true;
  if (std::exchange(has_asked_, false)) {
    write_detours(waiting_.front(), request.space, request.entry);
    waiting_.pop_front();
  }
  if (waiting_.empty()) return;
  uint64_t bytes = 0;
  for (const ModuleAllocator& allocator : catalogue_.linked_into(*waiting_.front().file)) {
    bytes += allocator.functions.size() * kDetourBytes;
  }
  request.module_start = waiting_.front().start;
  request.bytes = (bytes / kPageSize + 1) * kPageSize;
  has_asked_ = true;
}

void LinkedAllocators::write_detours(const AddressSpace::LoadedFile& module, uint64_t space, uint64_t shim_entry) {
  constexpr size_t kLargestFunction = 1 << 20, kBeyond = 16;
  const ProcessMemory memory(living_id_of(image_.pid()));
  const auto in_process = [&](uint64_t address) { return address != 0 ? module.bias + address : 0; };
  for (const ModuleAllocator& allocator : catalogue_.linked_into(*module.file)) {
    const auto fail = [&](std::string_view reason) { report(*module.file, allocator, reason); };
    if (allocator.is_partly_inlined) fail("the compiler has inlined some of them; declare the operators noinline");
    if (space == 0 || !memory) {
      fail(space == 0 ? "no code could be mapped near it" : "mprofiler may not write to the process's memory");
      continue;
    }
    for (const AllocatorFunction& function : allocator.functions) {
      const ring::LinkedFunction linked{.entry = *function.entry,
                                        .code = {.real = space + sizeof linked,
                                                 .usable_size = in_process(allocator.usable_size),
                                                 .helper = in_process(function.helper)},
                                        .role = role_of(allocator, *module.file),
                                        .module_start = module.start,
                                        .module_bytes = module.end - module.start};
      TrampolinePlan plan{.function = in_process(function.span.start),
                          .size = std::min<size_t>(function.span.end - function.span.start, kLargestFunction),
                          .shim_entry = shim_entry,
                          .data = space};
      plan.code = memory.read_bytes(plan.function, plan.size + kBeyond);
      if (is_detoured(memory, plan)) continue;
      const bool lacks_helper = allocators::helper_for(function.entry->shape) != nullptr && function.helper == 0;
      const auto detour = lacks_helper ? std::nullopt : build_trampoline(plan, linked.code.real);
      // One that is too short for a jump does nothing, or jumps to a neighbour.
      if (!detour && plan.size < kEntryJumpBytes) continue;
      if (!detour || !memory.write(space, std::string(bytes_of(linked)) + detour->code) ||
          !memory.write(plan.function, detour->entry_jump)) {
        if (!memory.is_gone()) fail(fmt::format("the start of {} could not be patched", function.entry->name));
        continue;
      }
      space +=
          (sizeof linked + detour->code.size() + alignof(ring::LinkedFunction) - 1) & -alignof(ring::LinkedFunction);
    }
  }
}

void LinkedAllocators::report(const ModuleFile& file, const ModuleAllocator& allocator, std::string_view reason) {
  const std::string_view name = allocator.is_replacement ? allocator.name : "operator new";
  image_.sink().recording().add_gap(
      fmt::format("calls of the {} in {} are not recorded: {}", name, file.record.path, reason));
}

void LinkedAllocators::conclude() {
  // An allocator that is in use maps at least this much, and most programs need not be searched for one.
  constexpr uint64_t kSmallestArena = 2 << 20;
  if (program_ == nullptr || image_.memory_guard().mapped_bytes() < kSmallestArena) return;
  const std::string_view name = catalogue_.hidden_in(*program_);
  if (name.empty()) return;
  image_.sink().recording().add_gap(
      fmt::format("calls of the {} in {} are not recorded: the file is stripped; use a build with symbols", name,
                  program_->record.path));
}

}  // namespace mprofiler::tracer
