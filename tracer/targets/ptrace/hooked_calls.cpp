#include "tracer/targets/ptrace/hooked_calls.h"

#include <fmt/core.h>

#include <bit>

namespace mprofiler::tracer {
namespace {

using allocators::Shape;
using logformat::Call;
using logformat::Event;
using logformat::EventKind;

struct HookedCall {
  Tracee tracee;
  const Registers& registers;
  const HookSet::Point& point;
  ReportFrame frame;
  Event event;  // with its time and thread
  allocators::Request request;
};

void record_release(TracedImage& image, const HookedCall& call) {
  Event event = call.event;
  event.kind = EventKind::release;
  event.address = call.request.block;
  if (event.address == 0 || event.address >= kValueLimit || !image.events().may_know(event.address)) return;
  const Shape shape = call.point.function->shape;
  const bool is_realloc_to_zero =
      shape != Shape::releases && shape != Shape::resizes_in_place && call.request.size == 0;
  const bool is_final = shape == Shape::releases || is_realloc_to_zero;
  const bool needs_stack = is_final && call.point.inspector->release_retunes(image.memory(), event.address);
  const CallStack stack = image.unwind(call.tracee, call.registers, needs_stack);
  if (stack.is_in_allocator || image.is_thread_cleanup(stack)) return;
  if (needs_stack) event.stack = image.intern(stack);
  event.call = is_realloc_to_zero ? Call::free : call.point.function->call;
  is_final ? image.events().add(event) : image.events().add_undecided(event);
}

void record_allocation(TracedImage& image, const HookedCall& call, uint64_t block, const CallStack& stack) {
  image.note_allocation();
  if (!image.events().takes(call.request.size)) return;
  Event event = call.event;
  event.call = call.point.function->call;
  event.address = block;
  event.size = call.request.size;
  event.stack = image.intern(stack);
  if (call.request.alignment > 1) event.alignment_log2 = std::bit_width(call.request.alignment - 1) % 64;
  if (call.point.reports_usable_size) event.usable = call.registers.reported_usable_size();
  // Behind a program's own malloc, the process's heap is not known to be a library's.
  const bool owns_heap = call.point.allocator == image.recorded().record().allocator;
  if (const auto found = owns_heap ? call.point.inspector->read_block(image.memory(), block) : std::nullopt) {
    event.usable = found->usable;
    event.placement = found->placement;
  }
  // An overrun can leave anything in a header. No allocator rounds a request up by more than the largest page.
  constexpr uint64_t kLargestPage = 1 << 30;
  if (event.usable - event.size > std::max(event.size, kLargestPage) || event.usable >= kValueLimit)
    event.usable = event.size;
  image.events().add(event);
}

void record_result(TracedImage& image, const HookedCall& call) {
  const CallStack stack = image.unwind(call.tracee, call.registers, true);
  if (stack.is_in_allocator) return;
  const Shape shape = call.point.function->shape;
  const allocators::Request& request = call.request;
  const auto status = static_cast<int32_t>(call.frame.result);
  Event event = call.event;
  if (shape == Shape::trims) {
    event.kind = EventKind::trim;
    event.size = request.size;
    event.stack = image.intern(stack);
    image.events().add(event);
  } else if (shape == Shape::sets_option) {
    event.kind = EventKind::mallopt;
    event.address = static_cast<int32_t>(call.frame.first);
    event.size = static_cast<int32_t>(call.frame.second);
    if (status != 0) image.events().add(event);
  } else {
    uint64_t block = call.frame.result;
    if (shape == Shape::stores_result) {
      block = status == 0 ? image.memory().read<uint64_t>(request.result_address).value_or(0) : 0;
    }
    if (shape == Shape::resizes_in_place) block = block >= request.size ? request.block : 0;
    if (request.block != 0) image.events().decide(event.thread, block != 0 || shape == Shape::reallocates_or_frees);
    if (block != 0 && (block | request.size) < kValueLimit) record_allocation(image, call, block, stack);
  }
}

void report_unrecorded(TracedImage& image, const HookedCall& call) {
  if (image.unwind(call.tracee, call.registers, false).is_in_allocator) return;
  const std::string_view name = call.point.function->name;
  image.recorded().sink().recording().add_gap(
      fmt::format("calls of {} in {} are not recorded: the ptrace back end cannot follow them",
                  name.starts_with("_Zn") ? "the operator new" : name, image.recorded().record().executable));
}

void record_api_call(TracedImage& image, const HookedCall& call, ApiCall kind) {
  const std::string name = image.memory().read_text(call.frame.first, ring::kMaxTextBytes - 1);
  EventSink& sink = image.recorded().sink();
  Event event = call.event;
  if (kind == ApiCall::mark) {
    image.events().flush();
    image.processes().set_mark(image.pid(), name);
  } else if (kind == ApiCall::counter) {
    const uint32_t series = sink.counter_series(image.pid(), name);
    sink.recording().log().add(logformat::SeriesPoint{series, event.time, call.tracee.first_floating_argument()});
  } else if (call.frame.second != 0) {
    event.kind = kind == ApiCall::pool_allocate ? EventKind::pool_allocate : EventKind::pool_release;
    event.address = call.frame.second % kValueLimit;
    event.usable = sink.label(name);
    if (kind == ApiCall::pool_allocate) {
      event.size = call.frame.third % kValueLimit;
      event.stack = image.intern(image.unwind(call.tracee, call.registers, true));
    }
    image.events().add(event);
  }
}

}  // namespace

bool record_hooked_call(TracedImage& image, Tracee tracee, const Registers& registers) {
  const HookSet::Point* found = image.hooks().point_at(registers.pc());
  const auto frame = found != nullptr ? image.memory().read<ReportFrame>(registers.stack_pointer()) : std::nullopt;
  if (!frame) return false;
  HookedCall call{tracee, registers, *found, *frame, image.new_event(tracee, registers)};
  if (found->api_call) {
    record_api_call(image, call, *found->api_call);
    return true;
  }
  if (found->is_unrecorded) {
    report_unrecorded(image, call);
    return true;
  }
  call.request = found->function->decode([&](size_t index) { return frame->argument(index); });
  found->phase == HookSet::Point::Phase::before ? record_release(image, call) : record_result(image, call);
  return true;
}

}  // namespace mprofiler::tracer
