#include "tracer/targets/ptrace/hook_set.h"

#include <elf.h>
#include <fmt/core.h>

#include <map>

#include "logformat/support/error.h"
#include "logformat/support/page_size.h"
#include "tracer/targets/function_start.h"

namespace mprofiler::tracer {
namespace {

// The note that mprofiler.h puts into a program, and its functions in the order of mprofiler_api.
constexpr char kApiNoteName[] = "mprofiler";
constexpr uint32_t kApiNoteType = 1;
constexpr ApiCall kProgramApi[] = {ApiCall::mark, ApiCall::counter, ApiCall::pool_allocate, ApiCall::pool_release};

TrampolinePlan plan_wrapper(const ProcessMemory& memory, const allocators::EntryPoint& function,
                            const AddressSpan& span) {
  using enum allocators::Shape;
  TrampolinePlan plan = read_function(memory, span);
  // A tracer that was killed has left its jump there.
  if (const auto address = find_backup(span.start, plan.code)) {
    const std::string backup = memory.read_bytes(*address, kBackupBytes);
    if (const auto original = read_backup(backup)) plan.code.replace(0, original->size(), *original);
  }
  plan.reports_before = function.shape == releases || function.shape == reallocates ||
                        function.shape == reallocates_or_frees || function.shape == resizes_in_place;
  plan.reports_after = function.shape != releases;
  return plan;
}

bool returns_block(allocators::Shape shape) {
  using enum allocators::Shape;
  return shape == allocates || shape == allocates_or_throws || shape == reallocates || shape == reallocates_or_frees;
}

// Whether a trampoline can tell all that a call did. It replaces a function that may throw by malloc or memalign.
bool can_wrap(const ModuleAllocator& allocator, const allocators::EntryPoint& function, const TrampolinePlan& plan) {
  using enum allocators::Shape;
  if (allocator.kind == ModuleAllocator::Kind::own_operators) return false;
  if (function.shape == allocates_or_throws) return plan.substitute != 0;
  return function.shape != copies_text && function.shape != copies_wide_text && function.shape != reallocates_stored &&
         function.shape != reallocates_or_throws && function.shape != destroys_heap;
}

// The address of the module's mprofiler_api_pointer, or 0.
uint64_t find_api_pointer(const ProcessMemory& memory, const MappedModule& module) {
  for (const AddressSpan& notes : module.notes) {
    for (uint64_t next = notes.start; next + sizeof(Elf64_Nhdr) <= notes.end;) {
      const auto note = memory.read<Elf64_Nhdr>(next);
      if (!note) break;
      const uint64_t name = next + sizeof *note, content = name + (note->n_namesz + 3ULL) / 4 * 4;
      if (note->n_type == kApiNoteType && memory.read_text(name, sizeof kApiNoteName) == kApiNoteName) {
        return content + memory.read<int32_t>(content).value_or(0);
      }
      next = content + (note->n_descsz + 3ULL) / 4 * 4;
    }
  }
  return 0;
}

}  // namespace

void HookSet::add_points(const Trampoline& trampoline, Point traits) {
  for (const auto& [address, phase] :
       {std::pair(trampoline.before, Point::Phase::before), std::pair(trampoline.inside, Point::Phase::inside),
        std::pair(trampoline.after, Point::Phase::after)}) {
    traits.phase = phase;
    if (address != 0) points_[address] = traits;
  }
  moved_.insert(trampoline.moved.begin(), trampoline.moved.end());
}

std::string HookSet::plan_program_api(uint64_t address, uint64_t pointer, std::vector<Patch>& patches) {
  std::string code, table;
  for (const ApiCall call : kProgramApi) {
    const Trampoline trampoline =
        build_trampoline({.reports_before = true}, address + code.size()).value_or(Trampoline());
    add_points(trampoline, {.api_call = call});
    code += trampoline.code;
    table += bytes_of(trampoline.entry);
  }
  code.resize(code.size() / 8 * 8 + 8);
  patches.push_back({pointer, std::string(8, '\0'), std::string(bytes_of(address + code.size()))});
  return code + table;
}

std::vector<std::string> HookSet::install(Tracee tracee, const ProcessMemory& memory, const MappedModules& modules,
                                          const MappedModule& module, const ModuleAllocator& allocator) {
  const uint64_t bytes = page_ceil((allocator.functions.size() + std::size(kProgramApi)) * kTrampolineBytes + 1);
  uint64_t start = 0;
  {
    BorrowedThread thread(tracee, memory, modules, 0, idle_for(10'000'000'000));
    // Read now, since the borrowed thread has mapped a stack.
    start = map_code_near(thread, read_maps(tracee.tid()), module, bytes);
  }

  std::string code;
  std::vector<Patch> patches;
  std::vector<std::string> left_out;
  std::map<std::string_view, uint64_t> originals;
  for (const auto& [function, span, helper, may_pass_on] : allocator.functions) {
    if (function->shape == allocators::Shape::starts) continue;
    const std::string_view name = function->name;
    TrampolinePlan plan = plan_wrapper(memory, *function, span);
    if (returns_block(function->shape)) plan.usable_size = allocator.usable_size;
    const std::string_view arguments = function->arguments;
    if (function->shape == allocators::Shape::allocates_or_throws && (arguments == "S" || arguments == "SA")) {
      plan.swaps_arguments = arguments == "SA";
      plan.substitute = originals[plan.swaps_arguments ? "memalign" : "malloc"];
    }
    if (!can_wrap(allocator, *function, plan)) {
      if (may_pass_on || function->shape == allocators::Shape::releases) continue;
      plan.only_announces = plan.reports_before = true;
    }
    const auto trampoline = build_trampoline(plan, start + code.size());
    if (!trampoline) {
      if (name == "malloc" || name == "free") throw Error(fmt::format("the start of its {} cannot be patched", name));
      // One that is too short for a jump does nothing, or jumps to a neighbour.
      if (plan.size >= kEntryJumpBytes) left_out.emplace_back(name);
      continue;
    }
    add_points(*trampoline, {.function = function,
                             .allocator = allocator.name,
                             .inspector = allocator.inspector,
                             .reports_usable_size = plan.usable_size != 0,
                             .is_unrecorded = plan.only_announces});
    originals[name] = trampoline->original;
    code += trampoline->code;
    patches.push_back({span.start, plan.code.substr(0, kEntryJumpBytes), trampoline->entry_jump});
  }
  if (const uint64_t pointer = module.is_program ? find_api_pointer(memory, module) : 0) {
    code += plan_program_api(start + code.size(), pointer, patches);
  }

  if (!memory.write(start, code)) throw_errno("its code cannot be written to");
  for (Patch& patch : patches) {
    if (memory.write(patch.address, patch.replacement)) patches_.push_back(std::move(patch));
  }
  return left_out;
}

void HookSet::move_aside(Tracee tracee) const {
  auto registers = tracee.registers();
  const auto moved = registers ? moved_.find(registers->pc()) : moved_.end();
  if (moved == moved_.end()) return;
  registers->set_pc(moved->second);
  tracee.set_registers(*registers);
}

void HookSet::remove(const ProcessMemory& memory) {
  for (const Patch& patch : std::exchange(patches_, {})) {
    if (memory.read_bytes(patch.address, patch.replacement.size()) == patch.replacement) {
      memory.write(patch.address, patch.original);
    }
  }
}

void HookSet::forget_module(const AddressSpan& extent) {
  std::erase_if(patches_, [&](const Patch& patch) { return extent.contains(patch.address); });
}

const HookSet::Point* HookSet::point_at(uint64_t address) const {
  const auto found = points_.find(address);
  return found != points_.end() ? &found->second : nullptr;
}

}  // namespace mprofiler::tracer
