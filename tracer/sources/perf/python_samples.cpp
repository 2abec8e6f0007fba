#include "tracer/sources/perf/python_samples.h"

#include <absl/container/flat_hash_set.h>

#include "tracer/inspect/interface/memory_cache.h"
#include "tracer/os/clock.h"
#include "tracer/os/process_tree.h"
#include "tracer/unwind/frame_rules.h"

namespace mprofiler::tracer {
namespace {

// After this long, a busy machine has kept the tracer from looking in time.
constexpr uint64_t kLongestDelay = 2'000'000;
constexpr uint32_t kMostSampledPythonFrames = 2048;

struct ZeroIfUnreadable {
  const MemoryCache& memory;

  template <class T>
  T get(uint64_t address) const {
    return memory.get<T>(address).value_or(0);
  }
};

struct SampledNative {
  std::span<const SampledFrame> frames;
  AddressSpan eval_loop;

  uint32_t size() const { return frames.size(); }
  uint64_t stack_pointer(uint32_t index) const { return frames[index].stack_pointer; }
  bool is_in_eval_loop(uint32_t index) const { return eval_loop.contains(frames[index].address); }
};

CodeCopy copy_code(const python::Layout& layout, uint64_t code, ZeroIfUnreadable from) {
  const python::CodeParts parts = python::read_code_parts(layout, code, from);
  const auto bytes_in = [&](const python::CodePart& part) { return from.memory.read_bytes(part.address, part.bytes); };
  return {.minor = layout.minor,
          .first_line = parts.first_line,
          .name = utf8_of_python_text(bytes_in(parts.name), parts.name.width),
          .file = utf8_of_python_text(bytes_in(parts.file), parts.file.width),
          .line_table = bytes_in(parts.line_table)};
}

}  // namespace

void PythonSamples::follow(const PerfRecord& record) {
  const bool is_exec = record.type == PERF_RECORD_COMM && (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
  const bool is_end = record.type == PERF_RECORD_EXIT && record.tid == record.pid;
  // What was found while a program was still being loaded is not all.
  const bool loads_module =
      record.type == PERF_RECORD_MMAP && record.name.starts_with('/') && !record.name.starts_with("//");
  const auto known = interpreters_.find(record.pid);
  if (known == interpreters_.end()) return;
  if (is_exec || is_end || loads_module) return interpreters_.erase(known);
  if (record.type == PERF_RECORD_EXIT && known->second != nullptr) known->second->thread_states.erase(record.tid);
}

PythonSamples::Interpreter* PythonSamples::interpreter_of(pid_t pid) {
  const auto [entry, is_new] = interpreters_.try_emplace(pid);
  if (!is_new) return entry->second.get();
  const pid_t living = living_id_of(pid);
  auto found = std::make_unique<Interpreter>(living);
  const Memory& memory = found->memory;
  if (!found->memory) return nullptr;
  const MappedModules modules(living, memory);
  const MappedModule* module = modules.exporting(memory, python::kMarker);
  if (module == nullptr) return nullptr;
  found->layout = python::identify_release([&](const char* name) { return module->find_export(memory, name).start; },
                                           [&](uint64_t address) { return memory.read<uint64_t>(address).value_or(0); })
                      .layout;
  if (found->layout == nullptr) return nullptr;
  // A program that embeds Python can hold a copy of the variable, which is then the one in use.
  const AddressSpan copy = modules.program() ? modules.program()->find_export(memory, "PyCode_Type") : AddressSpan();
  found->code_type = (copy ? copy : module->find_export(memory, "PyCode_Type")).start;
  found->extent = module->extent;
  found->eval_loop = module->find_export(memory, "_PyEval_EvalFrameDefault");
  for (const MappedModule* everyday : {module, modules.glibc(memory), modules.exporting(memory, "mprofiler_mark")}) {
    if (everyday != nullptr) found->everyday_code.push_back(everyday->extent);
  }
  has_seen_python_ = true;
  return (entry->second = std::move(found)).get();
}

// The interpreter passes a thread's state to most of its functions, so the stack has pointers to it. The state names
// the thread's descriptor.
uint64_t PythonSamples::thread_state_of(Interpreter& interpreter, const PerfRecord& sample) {
  constexpr uint64_t kPauseAfterFailure = 100'000'000;
  const uint64_t in_descriptor = address_in_descriptor(sample.tid).value_or(0);
  const auto is_its_state = [&](uint64_t address) {
    const auto descriptor = interpreter.memory.read<uint64_t>(address + interpreter.layout->thread_id);
    return descriptor && in_descriptor - *descriptor < kSmallestPage;
  };
  uint64_t& state = interpreter.thread_states[sample.tid];
  if (state != 0 && is_its_state(state)) return state;
  if (in_descriptor == 0 || sample.time < interpreter.next_search) return state = 0;

  // Other structures name the descriptor too, but only the state leads to frames.
  const uint64_t stack_pointer = (*sample.user_registers)[kDwarfStackPointer];
  const MemoryCache cache(interpreter.memory, 1, 64);
  ZeroIfUnreadable memory{cache};
  python::FrameReader reader(*interpreter.layout, interpreter.code_type, memory);
  absl::flat_hash_set<uint64_t> tried;
  for (size_t at = 0; at + sizeof state <= sample.user_stack.size(); at += sizeof state) {
    std::memcpy(&state, sample.user_stack.data() + at, sizeof state);
    const bool is_on_stack = state - stack_pointer < sample.user_stack.size();
    if (state < kSmallestPage || state % sizeof state != 0 || state >= kUserSpaceEnd || is_on_stack) continue;
    python::RunningFrame frame{};
    if (tried.insert(state).second && is_its_state(state) && reader.read(state, &frame, 1).count != 0) return state;
  }
  interpreter.next_search = sample.time + kPauseAfterFailure;
  return state = 0;
}

// A sample in an extension or a library belongs to the line that called it. That line can be read only while the
// return addresses between the two are still on the stack.
bool PythonSamples::is_still_in_call(const Interpreter& interpreter, const PerfRecord& sample,
                                     std::span<const SampledFrame> native) {
  const auto is_foreign = [&](const SampledFrame& frame) {
    return std::ranges::none_of(interpreter.everyday_code,
                                [&](AddressSpan code) { return code.contains(frame.address); });
  };
  const auto in_loop = std::ranges::find_if(
      native, [&](const SampledFrame& frame) { return interpreter.eval_loop.contains(frame.address); });
  auto entered = in_loop;
  while (entered != native.begin() && !is_foreign(entered[-1])) --entered;
  if (entered == native.begin()) return true;
  const StackCopy copy((*sample.user_registers)[kDwarfStackPointer], sample.user_stack);
  const MemoryCache now(interpreter.memory, 1, 4);
  return std::all_of(entered, in_loop == native.end() ? in_loop : in_loop + 1, [&](const SampledFrame& frame) {
    const uint64_t slot = frame.stack_pointer - sizeof(uint64_t);
    return now.get<uint64_t>(slot) == copy.word_at(slot);
  });
}

std::vector<logformat::FrameId> PythonSamples::complete(const PerfRecord& sample,
                                                        std::span<const SampledFrame> native) {
  const auto is_late = [&] { return monotonic_nanoseconds() - sample.time > kLongestDelay; };
  Interpreter* interpreter = native.empty() ? nullptr : interpreter_of(sample.pid);
  if (interpreter == nullptr || is_late()) return {};
  const auto is_in_interpreter = [&](const SampledFrame& frame) { return interpreter->extent.contains(frame.address); };
  const uint64_t state = std::ranges::any_of(native, is_in_interpreter) ? thread_state_of(*interpreter, sample) : 0;
  if (state == 0) return {};

  const MemoryCache cache(interpreter->memory, 1, 64);
  ZeroIfUnreadable memory{cache};
  frames_.resize(kMostSampledPythonFrames);
  const python::FoundFrames found = python::FrameReader(*interpreter->layout, interpreter->code_type, memory)
                                        .read(state, frames_.data(), frames_.size());
  // A chain that changed under the reading ends early.
  if (found.count == 0 || found.is_cut || frames_[found.count - 1].call == 0) return {};
  if (is_late() || !is_still_in_call(*interpreter, sample, native)) return {};
  // A thread that has gone to sleep meanwhile shows the line that it waits in.
  const auto thread = read_thread_state(sample.pid, sample.tid);
  if (!thread || thread->is_asleep() || thread->has_ended()) return {};

  std::vector<logformat::FrameId> merged;
  const auto add_native = [&](uint32_t index) {
    merged.push_back(native[index].frame);
    return true;
  };
  const auto add_python = [&](const python::RunningFrame& frame) {
    merged.push_back(
        codes_.frame_at(codes_.add(copy_code(*interpreter->layout, frame.code, memory)), frame.instruction));
    return true;
  };
  python::interleave(frames_.data(), found.count, SampledNative{native, interpreter->eval_loop}, add_native,
                     add_python);
  return merged;
}

}  // namespace mprofiler::tracer
