#include "tracer/sources/waits/frame_pointer.h"

#include "tracer/arch/arch.h"
#include "tracer/os/process_memory.h"

namespace mprofiler::tracer {

DwarfRegisters registers_of(const wait_call& call) {
  DwarfRegisters registers{};
  // vfork keeps its return address in the register of the first argument.
  registers[kDwarfFirstArgument] = call.arguments[0];
  registers[kDwarfFramePointer] = call.frame_pointer;
  registers[kDwarfStackPointer] = call.stack_pointer;
  registers[kDwarfProgramCounter] = call.instruction;
  return registers;
}

std::optional<uint64_t> FramePointerSearch::function_start(const AddressSpace::LoadedFile& loaded, uint64_t address) {
  const auto [entry, is_new] = function_ends_.try_emplace(loaded.file->id);
  auto& ends = entry->second;
  if (is_new) {
    const auto elf = ElfFile::open(loaded.file->file);
    for (const ElfFile::Symbol& function : elf ? elf->functions() : std::vector<ElfFile::Symbol>()) {
      ends.emplace(function.address, function.address + function.size);
    }
  }
  const auto after = ends.upper_bound(address - loaded.bias);
  if (after == ends.begin() || std::prev(after)->second <= address - loaded.bias) return std::nullopt;
  return std::prev(after)->first + loaded.bias;
}

uint64_t FramePointerSearch::frame_of(pid_t pid, uint64_t function, uint64_t stack_pointer,
                                      const StackCopy& stack) const {
  constexpr unsigned kMostCandidates = 32;
  unsigned candidates = 0;
  // A frame pointer points at the word below the return address.
  for (uint64_t frame = stack_pointer; candidates < kMostCandidates; frame += sizeof frame) {
    const auto word = stack.word_at(frame + sizeof frame);
    if (!word) break;
    if (stacks_.maps().find(pid, *word) == nullptr) continue;
    ++candidates;
    const std::string code = ProcessMemory::read_only(pid).read_bytes(*word - kDirectCallBytes, kDirectCallBytes);
    if (target_of_direct_call(code, *word) == function) return frame;
  }
  return kUnknownFramePointer;
}

uint64_t FramePointerSearch::find(pid_t pid, const wait_call& call, const StackCopy& stack) {
  constexpr unsigned kMostFrames = 32;
  DwarfRegisters registers = registers_of(call);
  // Once a function has saved the register, the unwinder knows it.
  for (unsigned depth = 0; depth < kMostFrames && registers[kDwarfFramePointer] == kUnknownFramePointer; ++depth) {
    const uint64_t address = registers[kDwarfProgramCounter] - 1;
    const AddressSpace::LoadedFile* loaded = stacks_.maps().find(pid, address);
    if (loaded == nullptr) break;
    const FrameRule* rule = stacks_.rule_at(*loaded, address);
    if (rule == nullptr || rule->is_outermost) break;
    const auto caller = rule->caller_of(registers, stack);
    if (!caller) {
      const auto function = function_start(*loaded, address);
      return function ? frame_of(pid, *function, registers[kDwarfStackPointer], stack) : kUnknownFramePointer;
    }
    registers = *caller;
  }
  return kUnknownFramePointer;
}

}  // namespace mprofiler::tracer
