#include "tracer/targets/ptrace/mapping_calls.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

using logformat::Call;
using logformat::Event;
using logformat::EventKind;

bool is_mappable(uint64_t start, uint64_t size) {
  return start % page_size() == 0 && size != 0 && size < kUserSpaceEnd && start < kUserSpaceEnd - size;
}

void record_break(TracedImage& image, Tracee tracee, const Registers& registers) {
  const auto after = static_cast<uint64_t>(registers.result());
  if (after >= kValueLimit) return;
  const uint64_t before = image.move_break(after);
  if (after == before) return;
  CallStack stack = image.unwind(tracee, registers, true);
  const bool is_direct = image.is_direct_mapping(stack);
  Event event = image.new_event(tracee, registers);
  event.kind = EventKind::brk;
  event.address = after;
  event.stack = image.intern(stack);
  image.events().add(event);
  if (!is_direct) return;
  event.kind = after > before ? EventKind::map : EventKind::unmap;
  event.call = Call::sbrk;
  event.address = std::min(before, after);
  event.size = std::max(before, after) - event.address;
  if (after < before) event.stack = logformat::StackId::none;
  image.events().add(event);
}

void record_origin(TracedImage& image, Tracee tracee, const Registers& registers, EventKind kind, uint64_t address,
                   uint64_t size = 0) {
  CallStack stack = image.unwind(tracee, registers, true);
  Event event = image.new_event(tracee, registers);
  event.kind = kind;
  event.address = address;
  event.size = size;
  event.stack = image.intern(stack);
  image.events().add(event);
}

}  // namespace

bool affects_mappings(long system_call) {
  return system_call == SYS_mmap || system_call == SYS_munmap || system_call == SYS_mremap || system_call == SYS_brk ||
         system_call == SYS_shmat || system_call == SYS_close || system_call == SYS_exit_group;
}

void before_mapping_call(TracedImage& image, Tracee tracee, const Registers& registers) {
  const long number = registers.system_call();
  const auto arguments = registers.system_call_arguments();
  const bool gives_up_pages = number == SYS_munmap || (number == SYS_mremap && (arguments[3] & MREMAP_DONTUNMAP) == 0);
  if (gives_up_pages && is_mappable(arguments[0], arguments[1])) {
    CallStack stack = image.unwind(tracee, registers, false);
    if (!image.is_direct_mapping(stack)) return;
    Event event = image.new_event(tracee, registers);
    event.kind = EventKind::unmap;
    event.call = number == SYS_munmap ? Call::munmap : Call::mremap;
    event.address = arguments[0];
    event.size = page_ceil(arguments[1]);
    number == SYS_munmap ? image.events().add(event) : image.events().add_undecided(event);
  } else if (number == SYS_exit_group && process_of(tracee.tid()) == image.pid()) {
    image.events().flush();
    image.processes().sample_at_exit(image.pid());
  }
}

void after_mapping_call(TracedImage& image, Tracee tracee, const Registers& registers) {
  const long number = registers.system_call();
  const auto arguments = registers.system_call_arguments();
  const bool has_succeeded = registers.result() >= 0;
  if (number == SYS_brk) {
    record_break(image, tracee, registers);
  } else if (number == SYS_close) {
    image.note_file_closed(tracee, registers);
  } else if (number == SYS_munmap && has_succeeded) {
    image.note_unmapped(arguments[0], arguments[1]);
  } else if (number == SYS_shmat && has_succeeded) {
    record_origin(image, tracee, registers, EventKind::shm_attach, registers.result());
  } else if (number == SYS_mmap || number == SYS_mremap) {
    if (number == SYS_mmap && has_succeeded && (arguments[3] & MAP_STACK) != 0) {
      record_origin(image, tracee, registers, EventKind::thread_create, registers.result() + arguments[1] - 1,
                    arguments[1]);
    }
    const bool is_file = number == SYS_mmap && (arguments[3] & MAP_ANONYMOUS) == 0;
    CallStack stack = image.unwind(tracee, registers, true);
    if (is_file && (arguments[2] & PROT_EXEC) != 0) image.note_code_mapped();
    if (!image.is_direct_mapping(stack)) return;
    Event event = image.new_event(tracee, registers);
    if (number == SYS_mremap) image.events().decide(event.thread, has_succeeded);
    if (!has_succeeded) return;
    event.kind = EventKind::map;
    event.call = number == SYS_mmap ? Call::mmap : Call::mremap;
    event.address = registers.result();
    event.size = arguments[number == SYS_mmap ? 1 : 2];
    event.usable = is_file ? 1 : 0;
    event.stack = image.intern(stack);
    image.events().add(event);
  }
}

}  // namespace mprofiler::tracer
