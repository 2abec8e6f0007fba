#include "tracer/sources/perf/sample_stacks.h"

#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

using logformat::Frame;
using logformat::StackId;

const SampleStacks::Instruction* SampleStacks::instruction_at(pid_t pid, uint64_t address) {
  const AddressSpace::LoadedFile* loaded = maps_.find(pid, address);
  if (loaded == nullptr) return nullptr;
  const ModuleFile& module = *loaded->file;
  const uint64_t in_file = address - loaded->bias;
  const auto [entry, is_new] = instructions_.try_emplace({module.id, in_file});
  if (is_new) entry->second = {recording_.stacks().code_frame(module, in_file), rule_at(*loaded, address)};
  return &entry->second;
}

const FrameRule* SampleStacks::rule_at(const AddressSpace::LoadedFile& loaded, uint64_t address) {
  std::optional<UnwindTable>& table = tables_[loaded.file->id];
  if (!table) table.emplace(ElfFile::open(loaded.file->file));
  return table->rule_at(address - loaded.bias);
}

// --no-stack is about allocations: a sample without a stack would say nothing.
uint32_t SampleStacks::frame_limit() const {
  return recording_.settings().stack_limit != 0 ? recording_.settings().stack_limit : ring::kMaxFrames;
}

// False if the stack goes on beyond what was found.
bool SampleStacks::find_user_frames(const PerfRecord& sample) {
  user_frames_.clear();
  if (!sample.user_registers) return true;
  const StackCopy stack((*sample.user_registers)[kDwarfStackPointer], sample.user_stack);
  StackWalk walk(*sample.user_registers, stack,
                 [&](uint64_t address) { return maps_.find(sample.pid, address) != nullptr; });
  while (frames_.size() + user_frames_.size() < frame_limit()) {
    const Instruction* instruction = instruction_at(sample.pid, walk.address());
    user_frames_.push_back({.frame = instruction != nullptr
                                         ? instruction->frame
                                         : recording_.generated_code().frame_at(sample.pid, walk.address()),
                            .address = walk.address(),
                            .stack_pointer = walk.stack_pointer()});
    const StackWalk::Step step = walk.step(instruction != nullptr ? instruction->rule : nullptr);
    if (step != StackWalk::Step::moved) return step == StackWalk::Step::outermost;
  }
  return false;
}

StackId SampleStacks::stack_of(const PerfRecord& sample, PythonSamples* python) {
  StackInterner& stacks = recording_.stacks();
  frames_.clear();
  for (const uint64_t address : sample.kernel_stack) {
    if (address < PERF_CONTEXT_MAX) frames_.push_back(stacks.kernel_frame(address - (frames_.empty() ? 0 : 1)));
  }
  bool is_whole = find_user_frames(sample);
  const std::vector<logformat::FrameId> mixed =
      python != nullptr ? python->complete(sample, user_frames_) : std::vector<logformat::FrameId>();
  if (mixed.empty()) {
    for (const SampledFrame& user : user_frames_) frames_.push_back(user.frame);
  } else {
    frames_.insert(frames_.end(), mixed.begin(), mixed.end());
    is_whole &= frames_.size() <= frame_limit();
    frames_.resize(std::min<size_t>(frames_.size(), frame_limit()));
  }
  if (!is_whole) frames_.push_back(stacks.other_frame(Frame::Type::cut, 0));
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
