#include "tracer/targets/ptrace/traced_image.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>
#include "logformat/allocators/known_allocators.h"

namespace mprofiler::tracer {

TracedImage::TracedImage(ProcessTable& processes, pid_t pid, Tracee tracee, logformat::Process::Origin origin)
    : processes_(processes),
      pid_(pid),
      memory_(tracee.tid()),
      modules_(tracee.tid(), memory_),
      unwinder_(tracee.tid(), memory_, modules_) {
  const MappedModule* program = modules_.program();
  if (program == nullptr) throw Error("its memory cannot be read");
  const std::vector<ModuleAllocator> found = find_allocators(tracee.tid(), memory_, *program);
  const ModuleAllocator* allocator = main_allocator(found);
  if (allocator == nullptr) throw Error("its malloc cannot be found");
  {
    BorrowedThread thread(tracee, memory_, modules_, 0, idle_for(10'000'000'000));
    program_break_ = thread.system_call(SYS_brk, {0});
  }
  try {
    hook_module(tracee, *program, found);
    hook_new_modules(tracee);
    // These take memory in their constructors, which is no mapping of the program's.
    is_allocator_starting_ = allocator->is_replacement;
    start({.origin = origin,
           .allocator = std::string(allocator->name),
           .allocator_path = read_link(proc_path(tracee.tid(), "exe")),
           .initial_break = program_break_});
  } catch (const Error&) {
    remove_hooks();
    throw;
  }
}

TracedImage::TracedImage(TracedImage& parent, pid_t pid)
    : processes_(parent.processes_),
      pid_(pid),
      memory_(pid),
      modules_(parent.modules_),
      unwinder_(parent.unwinder_, memory_, modules_),
      hooks_(parent.hooks_),
      examined_modules_(parent.examined_modules_),
      mapping_functions_(parent.mapping_functions_),
      shared_libc_(parent.shared_libc_),
      thread_cleanup_(parent.thread_cleanup_),
      program_break_(parent.program_break_),
      are_modules_stale_(true) {
  logformat::Process record = parent.image_->record();
  record.origin = logformat::Process::Origin::fork;
  record.parent = parent.image_->id();
  record.fork_position = parent.events_->fork_position();
  record.initial_break = program_break_;
  start(std::move(record));
}

TracedImage::~TracedImage() {
  events_->flush();
  for (const std::string& name : left_out_) {
    image_->sink().recording().add_notice(
        {fmt::format("{} of {} could not be patched, so its calls may be missing", name, image_->record().executable),
         1});
  }
  processes_.end(pid_);
}

void TracedImage::start(logformat::Process record) {
  record.pid = pid_;
  image_ = &processes_.add_without_rings(std::move(record));
  events_.emplace(*image_);
  for (const MappedModule& module : modules_.all()) image_->modules().add_mapped(module.code_mapping);
}

void TracedImage::refresh_modules(Tracee tracee) {
  if (!std::exchange(are_modules_stale_, false)) return;
  const MappedModules earlier = std::exchange(modules_, MappedModules(tracee.tid(), memory_));
  for (const MappedModule& module : modules_.all()) {
    const MappedModule* known = earlier.at(module.code_mapping.start);
    if (known == nullptr || known->bias != module.bias || known->code_mapping.inode != module.code_mapping.inode) {
      unwinder_.forget_code_at(module);
      image_->modules().add_mapped(module.code_mapping);
    }
  }
}

void TracedImage::hook_module(Tracee tracee, const MappedModule& module,
                              const std::vector<ModuleAllocator>& allocators) {
  examined_modules_.push_back(module.extent);
  for (const ModuleAllocator& allocator : allocators) {
    for (std::string& name : hooks_.install(tracee, memory_, modules_, module, allocator)) {
      left_out_.push_back(std::move(name));
    }
    mapping_functions_.insert(mapping_functions_.end(), allocator.mapping_functions.begin(),
                              allocator.mapping_functions.end());
    if (module.is_program && allocator.thread_cleanup) thread_cleanup_ = allocator.thread_cleanup;
    if (!module.is_program && allocator.name == allocators::kGlibc.name) shared_libc_ = module.extent;
  }
}

// A program may define only some of the family, or wrap a library's, so libraries' allocators are wrapped too.
void TracedImage::hook_new_modules(Tracee tracee) {
  has_unhooked_modules_ = false;
  for (const MappedModule& module : modules_.all()) {
    if (std::ranges::find(examined_modules_, module.extent.start, &AddressSpan::start) == examined_modules_.end()) {
      hook_module(tracee, module, find_allocators(tracee.tid(), memory_, module));
    }
  }
}

void TracedImage::note_unmapped(uint64_t start, uint64_t size) {
  std::erase_if(examined_modules_, [&](const AddressSpan& extent) {
    if (extent.start - start >= size) return false;
    hooks_.forget_module(extent);
    return are_modules_stale_ = true;
  });
}

// The loader closes a library once it is mapped, and before any of its code runs.
void TracedImage::note_file_closed(Tracee tracee, const Registers& registers) {
  const MappedModule* loader = modules_.loader();
  if (!has_unhooked_modules_ || loader == nullptr || !loader->extent.contains(registers.pc())) return;
  are_modules_stale_ = true;
  refresh_modules(tracee);
  hook_new_modules(tracee);
}

CallStack TracedImage::unwind(Tracee tracee, const Registers& registers, bool needs_frames) {
  // Enough to get from a system call or an inner function out to the allocator's entry point.
  constexpr size_t kAllocatorDepth = 32;
  refresh_modules(tracee);
  const size_t limit = needs_frames ? image_->sink().recording().settings().stack_limit : 0;
  CallStack stack;
  bool is_behind_signal = false;
  const auto visit = [&](const ProcessUnwinder::Frame& frame) {
    is_behind_signal |= frame.is_signal_return;
    stack.frames.push_back(frame.address);
    return stack.frames.size() <= limit + kAllocatorDepth;
  };
  const auto frame_size = [&](uint64_t address) -> std::optional<uint64_t> {
    const HookSet::Point* point = hooks_.point_at(address);
    if (point == nullptr) return std::nullopt;
    const bool is_inside = point->phase == HookSet::Point::Phase::inside;
    stack.frames.pop_back();
    // A signal handler's calls are its own, even if it has interrupted the allocator.
    if (is_inside && !is_behind_signal) stack = {.is_in_allocator = true};
    return is_inside ? kInsideFrameBytes : sizeof(ReportFrame);
  };
  unwinder_.walk(registers, visit, frame_size);
  return stack;
}

logformat::StackId TracedImage::intern(const CallStack& stack) {
  const size_t kept = std::min<size_t>(stack.frames.size(), image_->sink().recording().settings().stack_limit);
  logformat::StackId id = logformat::StackId::none;
  if (kept != 0 && kept < stack.frames.size()) id = image_->push_frame(id, ring::kCutFrame);
  for (size_t index = kept; index-- > 0;) id = image_->push_frame(id, stack.frames[index] + 1);
  return id;
}

bool TracedImage::is_thread_cleanup(const CallStack& stack) const {
  return !stack.frames.empty() && thread_cleanup_.contains(stack.frames.front());
}

bool TracedImage::is_direct_mapping(CallStack& stack) const {
  if (stack.is_in_allocator || is_allocator_starting_) return false;
  const auto caller = std::ranges::find_if(stack.frames, [&](uint64_t address) {
    return std::ranges::none_of(mapping_functions_, [&](const AddressSpan& span) { return span.contains(address); });
  });
  if (caller == stack.frames.end()) return false;
  const MappedModule* module = modules_.at(*caller);
  const bool is_internal = shared_libc_.contains(*caller) || (module != nullptr && module->is_loader);
  stack.frames.erase(stack.frames.begin(), caller);
  return !is_internal;
}

logformat::Event TracedImage::new_event(Tracee tracee, const Registers& registers) {
  const pid_t tid = tracee.tid();
  const auto [thread, is_new] = threads_.try_emplace(tid);
  if (is_new) thread->second = image_->add_thread(tid, registers.stack_pointer());
  const logformat::Event event{.time = image_->sink().recording().now(), .thread = thread->second};
  if (is_new) {
    image_->name_thread(event.thread, short_name_of(tid));
    events_->add({.time = event.time, .thread = event.thread, .kind = logformat::EventKind::thread_start});
  }
  return event;
}

void TracedImage::thread_ended(pid_t tid) {
  const auto thread = threads_.extract(tid);
  if (!thread) return;
  events_->decide(thread.mapped(), true);
  events_->add(
      {.time = image_->sink().recording().now(), .thread = thread.mapped(), .kind = logformat::EventKind::thread_end});
  image_->forget_thread(thread.mapped());
}

}  // namespace mprofiler::tracer
