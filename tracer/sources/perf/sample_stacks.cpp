#include "tracer/sources/perf/sample_stacks.h"

#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

using logformat::Frame;
using logformat::StackId;

SampleStacks::SampleStacks(Recording& recording, const std::vector<pid_t>& running)
    : recording_(recording), maps_(recording) {
  for (const pid_t pid : running) maps_.read_process(pid);
}

void SampleStacks::follow(const PerfRecord& record) {
  if (record.type == PERF_RECORD_LOST) maps_.read_all_again();
  maps_.follow(record);
}

const SampleStacks::Instruction& SampleStacks::instruction_at(const AddressSpace::LoadedFile& loaded,
                                                              uint64_t address) {
  const ModuleFile& module = *loaded.file;
  const uint64_t in_file = address - loaded.bias;
  const auto [entry, is_new] = instructions_.try_emplace({module.id, in_file});
  if (is_new) {
    const UnwindTable& table = tables_.try_emplace(module.id, module.file).first->second;
    entry->second = {recording_.stacks().code_frame(module, in_file), table.rule_at(in_file)};
  }
  return entry->second;
}

std::optional<DwarfRegisters> SampleStacks::guess_caller(pid_t pid, const DwarfRegisters& registers,
                                                         const StackCopy& stack, bool is_interrupted) const {
  DwarfRegisters caller = registers;
  // A stub, or a function at its first instruction, has its return address on top of the stack.
  const uint64_t top = stack.word_at(registers[kDwarfStackPointer]).value_or(0);
  if (is_interrupted && maps_.find(pid, top) != nullptr) {
    caller[kDwarfReturnAddress] = top;
    caller[kDwarfStackPointer] += sizeof top;
    return caller;
  }
  const uint64_t frame = registers[kDwarfFramePointer];
  const auto outer_frame = stack.word_at(frame), return_address = stack.word_at(frame + sizeof frame);
  if (!outer_frame || !return_address) return std::nullopt;
  caller[kDwarfFramePointer] = *outer_frame;
  caller[kDwarfReturnAddress] = *return_address;
  caller[kDwarfStackPointer] = frame + 2 * sizeof frame;
  return caller;
}

// False if the stack goes on beyond what was found.
bool SampleStacks::add_user_frames(const PerfRecord& sample) {
  if (sample.user_registers.size() != kSampledRegisterCount) return true;
  DwarfRegisters registers = to_dwarf_order(sample.user_registers);
  const StackCopy stack{registers[kDwarfStackPointer], sample.user_stack};
  // --no-stack is about allocations: a sample without a stack would say nothing.
  const uint32_t limit = recording_.settings().stack_limit != 0 ? recording_.settings().stack_limit : ring::kMaxFrames;
  for (bool is_interrupted = true; frames_.size() < limit;) {
    const uint64_t address = registers[kDwarfReturnAddress] - (is_interrupted ? 0 : 1);
    const AddressSpace::LoadedFile* loaded = maps_.find(sample.pid, address);
    const Instruction* instruction = loaded != nullptr ? &instruction_at(*loaded, address) : nullptr;
    frames_.push_back(instruction != nullptr ? instruction->frame
                                             : recording_.stacks().other_frame(Frame::Type::unknown, 0));
    const FrameRule* rule = instruction != nullptr && instruction->rule ? &*instruction->rule : nullptr;
    if (rule != nullptr && rule->is_outermost) return true;

    const auto caller = rule != nullptr ? rule->caller_of(registers, stack)
                                        : guess_caller(sample.pid, registers, stack, is_interrupted);
    // The loader's entry point has no table, and clears the frame pointer.
    if (!caller) return rule == nullptr && loaded != nullptr && registers[kDwarfFramePointer] == 0;
    if ((*caller)[kDwarfReturnAddress] == 0) return true;
    // Only an interrupted function, such as vfork, can have its return address outside the stack.
    if ((*caller)[kDwarfStackPointer] < registers[kDwarfStackPointer] + (is_interrupted ? 0 : 1)) return false;
    is_interrupted = rule != nullptr && rule->is_signal_frame;
    registers = *caller;
  }
  return false;
}

StackId SampleStacks::stack_of(const PerfRecord& sample) {
  StackInterner& stacks = recording_.stacks();
  frames_.clear();
  for (const uint64_t address : sample.kernel_stack) {
    if (address < PERF_CONTEXT_MAX) frames_.push_back(stacks.kernel_frame(address - (frames_.empty() ? 0 : 1)));
  }
  if (!add_user_frames(sample)) frames_.push_back(stacks.other_frame(Frame::Type::cut, 0));
  StackId stack = StackId::none;
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) stack = stacks.push(stack, *frame);
  return stack;
}

StackId SampleStacks::labelled_stack(const std::string& label) {
  // No code can be at an address with only the top bit of its upper two set.
  const uint64_t address = std::hash<std::string>()(label) >> 2 | 1ULL << 63;
  bool is_new = false;
  const logformat::FrameId frame = recording_.stacks().other_frame(Frame::Type::unknown, address, &is_new);
  if (is_new) recording_.log().add(logformat::Symbol{frame, {{label}}});
  return recording_.stacks().push(StackId::none, frame);
}

}  // namespace mprofiler::tracer
