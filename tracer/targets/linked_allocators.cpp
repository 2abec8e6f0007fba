#include "tracer/targets/linked_allocators.h"

#include <fmt/core.h>

#include <filesystem>

#include "logformat/allocators/known_allocators.h"
#include "logformat/support/page_size.h"
#include "tracer/os/process_tree.h"
#include "tracer/targets/function_start.h"

namespace mprofiler::tracer {
namespace {

constexpr size_t kDetourBytes = sizeof(ring::LinkedFunction) + kTrampolineBytes;

ring::LinkedFunction::Role role_of(const ModuleAllocator& allocator, const ModuleFile& file, bool has_own_malloc) {
  using Role = ring::LinkedFunction::Role;
  // Beside a program's own malloc, its operators may share that allocator's memory, as Chromium's do.
  if (has_own_malloc) return Role::linked_in;
  if (allocator.kind == ModuleAllocator::Kind::own_operators) return Role::own_operator;
  const std::string name = std::filesystem::path(file.record.path).filename();
  return name.starts_with(fmt::format("lib{}", allocator.name)) ? Role::in_own_library : Role::linked_in;
}

// The functions of a known allocator call the C library, so no caller can rely on a register that they happen to keep.
ring::DetourEntry entry_for(const ModuleAllocator& allocator, const ring::LinkedFunction& function) {
  using allocators::Shape;
  using enum ring::DetourEntry;
  if (!allocator.is_replacement || function.role != ring::LinkedFunction::Role::linked_in) return general;
  const auto is = [&](Shape shape, std::string_view arguments) {
    return function.entry.shape == shape && function.entry.arguments == arguments;
  };
  if (is(Shape::allocates, "S")) return allocation;
  if (is(Shape::allocates, "CS")) return array_allocation;
  if (is(Shape::allocates_or_throws, "S")) return throwing_allocation;
  if (is(Shape::reallocates, "BS")) return reallocation;
  return is(Shape::releases, "B") ? release : general;
}

// Leaves out the allocators whose calls are recorded without a detour.
void keep_those_to_detour(std::vector<ModuleAllocator>& found, bool has_own_malloc) {
  if (found.empty() || found.front().kind != ModuleAllocator::Kind::standard) return;
  if (has_own_malloc) {
    std::erase_if(found, [](const auto& allocator) {
      return allocator.kind == ModuleAllocator::Kind::own_operators && allocator.functions.front().may_pass_on;
    });
  } else if (found.front().name == allocators::kGlibc.name) {
    found.erase(found.begin());
  } else if (!found.front().is_replacement) {
    // It is the loader's malloc, the shim's, or a wrapper of the C library's.
    std::erase_if(found, [](const auto& allocator) { return !allocator.is_replacement; });
  }
}

bool is_detoured(const ProcessMemory& memory, const TrampolinePlan& plan) {
  const auto backup = find_backup(plan.function, plan.code);
  return backup && read_backup(memory.read_bytes(*backup, kBackupBytes));
}

}  // namespace

const std::vector<ModuleAllocator>& AllocatorCatalogue::linked_into(const ModuleFile& file, bool has_own_malloc) {
  const auto [entry, is_new] = linked_.try_emplace({&file, has_own_malloc});
  if (const auto elf = is_new ? ElfFile::open(file.file) : std::nullopt) {
    entry->second = find_allocators(*elf);
    keep_those_to_detour(entry->second, has_own_malloc);
  }
  return entry->second;
}

void AllocatorCatalogue::search_for_hidden(const ModuleFile& file) {
  if (hidden_.contains(&file)) return;
  hidden_[&file] = std::async([elf = ElfFile::open(file.file)] { return elf ? allocator_by_messages(*elf) : ""; });
}

std::string_view AllocatorCatalogue::hidden_in(const ModuleFile& file) {
  search_for_hidden(file);
  const std::string_view name = hidden_.at(&file).get();
  return std::ranges::count(linked_into(file, false), name, &ModuleAllocator::name) != 0 ? "" : name;
}

void LinkedAllocators::add(const AddressSpace::LoadedFile& module) {
  using Origin = logformat::Process::Origin;
  const ModuleFile& file = *module.file;
  const logformat::Process& process = image_.record();
  const bool is_program = program_ == nullptr;
  if (is_program) program_ = &file;
  if (!is_program && file.record.path == hooked_library_) return;
  // A forked child has its parent's detours.
  if (!has_served_ && process.origin == Origin::fork) return;
  if (has_own_malloc(file) && main_allocator(allocators_in(file)) == nullptr) {
    report(file, {}, "its symbol does not say where the function ends");
  }
  for (const ModuleAllocator& allocator : allocators_in(file)) {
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
    write_detours(waiting_.front(), request);
    waiting_.pop_front();
  }
  if (waiting_.empty()) return;
  uint64_t bytes = 0;
  for (const ModuleAllocator& allocator : allocators_in(*waiting_.front().file)) {
    bytes += allocator.functions.size() * kDetourBytes;
  }
  request.module_start = waiting_.front().start;
  request.bytes = page_ceil(bytes + 1);
  has_asked_ = true;
}

void LinkedAllocators::write_detours(const AddressSpace::LoadedFile& module, const ring::DetourRequest& answer) {
  uint64_t space = answer.space;
  const ProcessMemory memory(living_id_of(image_.pid()));
  const auto in_process = [&](uint64_t address) { return address != 0 ? module.bias + address : 0; };
  for (const ModuleAllocator& allocator : allocators_in(*module.file)) {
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
                                        .role = role_of(allocator, *module.file, has_own_malloc(*module.file)),
                                        .module_start = module.start,
                                        .module_bytes = module.end - module.start};
      const ring::DetourEntry entry = entry_for(allocator, linked);
      TrampolinePlan plan = read_function(memory, {in_process(function.span.start), in_process(function.span.end)});
      plan.detour = entry == ring::DetourEntry::general ? TrampolinePlan::Detour::with_data_in_frame
                                                        : TrampolinePlan::Detour::with_data_as_argument;
      plan.shim_entry = answer.entries[static_cast<size_t>(entry)];
      plan.data = space;
      if (is_detoured(memory, plan)) continue;
      const bool lacks_helper = allocators::helper_for(function.entry->shape) != nullptr && function.helper == 0;
      const auto detour = lacks_helper ? std::nullopt : build_trampoline(plan, linked.code.real);
      // One that is too short for a jump does nothing, or jumps to a neighbour.
      const bool is_essential = has_own_malloc(*module.file) && std::string_view(function.entry->name) == "free";
      if (!detour && plan.size < kEntryJumpBytes && !is_essential) continue;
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
  const bool is_operators = allocator.kind == ModuleAllocator::Kind::own_operators;
  const std::string_view name = allocator.is_replacement ? allocator.name : is_operators ? "operator new" : "malloc";
  image_.sink().recording().add_gap(
      fmt::format("calls of the {} in {} are not recorded: {}", name, file.record.path, reason));
}

bool LinkedAllocators::may_hide_allocator() {
  // An allocator that is in use maps at least this much, and most programs need not be searched for one.
  constexpr uint64_t kSmallestArena = 2 << 20;
  // A stripped program's own malloc is recorded under that name, whichever allocator it belongs to.
  return program_ != nullptr && !defines_malloc_ && image_.memory_guard().mapped_bytes() >= kSmallestArena;
}

void LinkedAllocators::prepare_conclusion() {
  if (may_hide_allocator()) catalogue_.search_for_hidden(*program_);
}

void LinkedAllocators::conclude() {
  if (!may_hide_allocator()) return;
  const std::string_view name = catalogue_.hidden_in(*program_);
  if (name.empty()) return;
  image_.sink().recording().add_gap(
      fmt::format("calls of the {} in {} are not recorded: the file is stripped; use a build with symbols", name,
                  program_->record.path));
}

}  // namespace mprofiler::tracer
