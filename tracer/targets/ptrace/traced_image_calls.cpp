// The events of a TracedImage: the reports of its trampolines, and the system calls that change its mappings.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>

#include "tracer/targets/ptrace/traced_image.h"

namespace mprofiler::tracer {

using logformat::Call;
using logformat::Event;
using logformat::EventKind;
using logformat::Placement;

namespace {

using Shape = WrappedFunction::Shape;

// The log holds no larger addresses or sizes.
constexpr uint64_t kValueLimit = 1ULL << 56;

// The word before a block of glibc's.
constexpr uint64_t kChunkIsMapped = 2, kChunkInThreadArena = 4, kChunkFlags = 7;

uint64_t whole_pages(uint64_t bytes) { return (bytes + 4095) / 4096 * 4096; }

bool is_mappable(uint64_t start, uint64_t size) {
  constexpr uint64_t kUserSpaceEnd = 1ULL << 47;
  return start % 4096 == 0 && size != 0 && size < kUserSpaceEnd && start < kUserSpaceEnd - size;
}

}  // namespace

uint64_t TracedImage::Report::argument(char letter, uint64_t otherwise) const {
  const size_t index = point.function->arguments.find(letter);
  return index != std::string_view::npos ? frame.argument(index) : otherwise;
}

uint64_t TracedImage::Report::size() const {
  uint64_t bytes = 0;
  return __builtin_mul_overflow(argument('S'), argument('C', 1), &bytes) ? UINT64_MAX : bytes;
}

bool TracedImage::take_report(Tracee tracee, const Registers& registers) {
  const HookSet::Point* point = hooks_.point_at(registers.pc());
  const auto frame = point != nullptr ? memory_.read<ReportFrame>(registers.stack_pointer()) : std::nullopt;
  if (!frame) return false;
  latest_thread_ = tracee.tid();
  Report report{*point, *frame, registers, new_event(tracee.tid(), registers)};
  report.event.call = point->function->call;
  if (point->function->shape >= Shape::marks) {
    record_program_call(tracee, report);
  } else if (point->phase == HookSet::Point::Phase::before) {
    record_release(report);
  } else {
    record_result(report);
  }
  return true;
}

void TracedImage::record_release(const Report& report) {
  Event event = report.event;
  event.kind = EventKind::release;
  event.address = report.argument('B');
  if (event.address == 0 || event.address >= kValueLimit || !events_->may_know(event.address)) return;
  const Shape shape = report.point.function->shape;
  const bool is_final = shape == Shape::releases || (shape == Shape::reallocates && report.size() == 0);
  // Freeing a mapped block raises glibc's thresholds, and the report names the line.
  const bool needs_stack = is_final && report.point.has_chunk_header && event.address % 4096 == 16 &&
                           (memory_.read<uint64_t>(event.address - 8).value_or(0) & kChunkIsMapped) != 0;
  const CallStack stack = unwind(report.registers, needs_stack);
  if (stack.is_in_allocator || (!stack.frames.empty() && thread_cleanup_.contains(stack.frames.front()))) return;
  if (needs_stack) event.stack = intern(stack);
  if (shape != Shape::releases) event.call = is_final ? Call::free : Call::realloc;
  is_final ? events_->add(event) : events_->add_undecided(event);
}

void TracedImage::record_result(const Report& report) {
  const CallStack stack = unwind(report.registers, true);
  if (stack.is_in_allocator) return;
  const Shape shape = report.point.function->shape;
  const auto status = static_cast<int32_t>(report.frame.result);
  Event event{.time = report.event.time, .thread = report.event.thread};
  if (shape == Shape::trims) {
    event.kind = EventKind::trim;
    event.size = report.size();
    event.stack = intern(stack);
    events_->add(event);
  } else if (shape == Shape::sets_option) {
    event.kind = EventKind::mallopt;
    event.address = static_cast<int32_t>(report.frame.first);
    event.size = static_cast<int32_t>(report.frame.second);
    if (status != 0) events_->add(event);
  } else {
    uint64_t block = report.frame.result;
    if (shape == Shape::stores_result)
      block = status == 0 ? memory_.read<uint64_t>(report.argument('R')).value_or(0) : 0;
    if (shape == Shape::resizes_in_place) block = block >= report.size() ? report.argument('B') : 0;
    if (report.argument('B') != 0) events_->decide(event.thread, block != 0);
    if (block != 0 && (block | report.size()) < kValueLimit) record_allocation(report, block, stack);
  }
}

void TracedImage::record_allocation(const Report& report, uint64_t block, const CallStack& stack) {
  is_allocator_starting_ = false;
  if (!events_->takes(report.size())) return;
  Event event = report.event;
  event.address = block;
  event.size = report.size();
  event.stack = intern(stack);
  if (report.point.function->arguments.starts_with('B')) event.call = Call::realloc;
  if (const uint64_t alignment = report.argument('A'); alignment > 1) {
    event.alignment_log2 = std::bit_width(alignment - 1) % 64;
  }
  if (report.point.reports_usable_size) event.usable = reported_usable_size(report.registers);
  // Behind a program's own malloc, the process's heap is not known to be glibc's.
  if (report.point.has_chunk_header && image_->record().allocator == "glibc") {
    const uint64_t header = memory_.read<uint64_t>(block - 8).value_or(0);
    const bool is_mapped = (header & kChunkIsMapped) != 0;
    event.usable = (header & ~kChunkFlags) - (is_mapped ? 16 : 8);
    event.placement = is_mapped                             ? Placement::mapped
                      : (header & kChunkInThreadArena) != 0 ? Placement::thread_arena
                                                            : Placement::main_arena;
  }
  if (event.usable < event.size || event.usable >= kValueLimit) event.usable = event.size;
  events_->add(event);
}

void TracedImage::record_program_call(Tracee tracee, const Report& report) {
  const std::string name = memory_.read_text(report.frame.first, ring::kMaxTextBytes - 1);
  const Shape shape = report.point.function->shape;
  EventSink& sink = image_->sink();
  Event event{.time = report.event.time, .address = report.frame.second % kValueLimit, .thread = report.event.thread};
  if (shape == Shape::marks) {
    events_->flush();
    processes_.set_mark(pid_, name);
  } else if (shape == Shape::counts) {
    sink.recording().log().add(
        logformat::SeriesPoint{sink.counter_series(pid_, name), event.time, tracee.first_floating_argument()});
  } else if (report.frame.second != 0) {
    event.kind = shape == Shape::pool_allocates ? EventKind::pool_allocate : EventKind::pool_release;
    event.usable = sink.label(name);
    if (shape == Shape::pool_allocates) {
      event.size = report.frame.third % kValueLimit;
      event.stack = intern(unwind(report.registers, true));
    }
    events_->add(event);
  }
}

bool TracedImage::watches(long system_call) {
  return system_call == SYS_mmap || system_call == SYS_munmap || system_call == SYS_mremap || system_call == SYS_brk ||
         system_call == SYS_close || system_call == SYS_exit_group;
}

// Takes the C library's mmap and its kin off the stack.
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

void TracedImage::before_system_call(Tracee tracee, const Registers& registers) {
  latest_thread_ = tracee.tid();
  const long number = registers.system_call();
  const auto arguments = registers.system_call_arguments();
  const bool gives_up_pages = number == SYS_munmap || (number == SYS_mremap && (arguments[3] & MREMAP_DONTUNMAP) == 0);
  if (gives_up_pages && is_mappable(arguments[0], arguments[1])) {
    CallStack stack = unwind(registers, false);
    if (!is_direct_mapping(stack)) return;
    Event event = new_event(tracee.tid(), registers);
    event.kind = EventKind::unmap;
    event.call = number == SYS_munmap ? Call::munmap : Call::mremap;
    event.address = arguments[0];
    event.size = whole_pages(arguments[1]);
    number == SYS_munmap ? events_->add(event) : events_->add_undecided(event);
  } else if (number == SYS_exit_group && process_of(tracee.tid()) == pid_) {
    events_->flush();
    processes_.sample(pid_, logformat::Residency::Reason::exit);
  }
}

void TracedImage::after_system_call(Tracee tracee, const Registers& registers) {
  latest_thread_ = tracee.tid();
  const long number = registers.system_call();
  const auto arguments = registers.system_call_arguments();
  const bool has_succeeded = registers.result() >= 0;
  if (number == SYS_brk) {
    record_break(tracee, registers);
  } else if (number == SYS_close) {
    // The loader closes a library once it is mapped, and before any of its code runs.
    if (!has_unhooked_modules_ || modules_.loader() == nullptr || !modules_.loader()->extent.contains(registers.pc()))
      return;
    are_modules_stale_ = true;
    refresh_modules();
    hook_new_modules(tracee);
  } else if (number == SYS_munmap && has_succeeded) {
    std::erase_if(examined_modules_, [&](const AddressSpan& extent) {
      if (extent.start - arguments[0] >= arguments[1]) return false;
      hooks_.forget_module(extent);
      return are_modules_stale_ = true;
    });
  } else if (number == SYS_mmap || number == SYS_mremap) {
    const bool is_file = number == SYS_mmap && (arguments[3] & MAP_ANONYMOUS) == 0;
    CallStack stack = unwind(registers, true);
    if (is_file && (arguments[2] & PROT_EXEC) != 0) are_modules_stale_ = has_unhooked_modules_ = true;
    if (!is_direct_mapping(stack)) return;
    Event event = new_event(tracee.tid(), registers);
    if (number == SYS_mremap) events_->decide(event.thread, has_succeeded);
    if (!has_succeeded) return;
    event.kind = EventKind::map;
    event.call = number == SYS_mmap ? Call::mmap : Call::mremap;
    event.address = registers.result();
    event.size = arguments[number == SYS_mmap ? 1 : 2];
    event.usable = is_file ? 1 : 0;
    event.stack = intern(stack);
    events_->add(event);
  }
}

void TracedImage::record_break(Tracee tracee, const Registers& registers) {
  const auto after = static_cast<uint64_t>(registers.result());
  if (after == program_break_ || after >= kValueLimit) return;
  const uint64_t before = std::exchange(program_break_, after);
  CallStack stack = unwind(registers, true);
  const bool is_direct = is_direct_mapping(stack);
  Event event = new_event(tracee.tid(), registers);
  event.kind = EventKind::brk;
  event.address = after;
  event.stack = intern(stack);
  events_->add(event);
  if (!is_direct) return;
  event.kind = after > before ? EventKind::map : EventKind::unmap;
  event.call = Call::sbrk;
  event.address = std::min(before, after);
  event.size = std::max(before, after) - event.address;
  if (after < before) event.stack = logformat::StackId::none;
  events_->add(event);
}

}  // namespace mprofiler::tracer
