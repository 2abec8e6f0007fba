#include "tracer/sources/waits/bpf_programs.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "logformat/support/error.h"
#include "tracer/os/clock.h"

asm(".pushsection .rodata\n.balign 8\nwait_programs_start:\n.incbin \"" MPROFILER_BPF_OBJECT
    "\"\nwait_programs_end:\n.popsection");
extern "C" const char wait_programs_start[], wait_programs_end[];

namespace mprofiler::tracer {
namespace {

constexpr uint32_t kOnlyKey = 0;

void check_bpf(long error, const std::string& action) {
  if (error == 0) return;
  if (error == -EPERM) throw Error("BPF needs root, or CAP_BPF and CAP_PERFMON");
  throw Error("the kernel does not let mprofiler " + action + " (" + std::strerror(static_cast<int>(-error)) + ")");
}

}  // namespace

BpfPrograms::BpfPrograms(bool discovers, bool copies_stacks, Handler handle) : handle_(std::move(handle)) {
  if (getenv("MPROFILER_BPF_LOG") == nullptr) libbpf_set_print(nullptr);
  bpf_object* object = bpf_object__open_mem(wait_programs_start, wait_programs_end - wait_programs_start, nullptr);
  check_bpf(libbpf_get_error(object), "open its BPF programs");
  object_.reset(object);
  check_bpf(bpf_object__load(object), "load its BPF programs");
  recorded_ = bpf_object__find_map_fd_by_name(object, "recorded");
  control_ = bpf_object__find_map_fd_by_name(object, "control");
  const wait_control control{
      .tracer_pid = static_cast<uint32_t>(getpid()), .discovers = discovers, .copies_stacks = copies_stacks};
  bpf_map_update_elem(control_, &kOnlyKey, &control, BPF_ANY);

  bpf_program* learn_namespace = bpf_object__find_program_by_name(object, "learn_namespace");
  bpf_attr run{};
  run.test.prog_fd = bpf_program__fd(learn_namespace);
  check_bpf(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run.test) == 0 ? 0 : -errno, "run a BPF program");

  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object) {
    if (program == learn_namespace) continue;
    bpf_link* link = bpf_program__attach(program);
    check_bpf(libbpf_get_error(link), std::string("attach ") + bpf_program__section_name(program));
    links_.emplace_back(link, bpf_link__destroy);
  }
  ring_.reset(ring_buffer__new(bpf_object__find_map_fd_by_name(object, "events"), on_event, this, nullptr));
  check_bpf(ring_ ? 0 : -errno, "map a BPF ring buffer");
}

uint64_t BpfPrograms::drain() {
  drain_start_ = monotonic_nanoseconds();
  ring_buffer__consume(ring_.get());
  return std::exchange(drained_, 0);
}

uint64_t BpfPrograms::lost_events() const {
  wait_control control{};
  bpf_map_lookup_elem(control_, &kOnlyKey, &control);
  return control.lost_events;
}

int BpfPrograms::on_event(void* context, void* data, size_t /*size*/) {
  auto* self = static_cast<BpfPrograms*>(context);
  const auto& event = *static_cast<const wait_event*>(data);
  self->handle_(event);
  ++self->drained_;
  // A busy target would otherwise keep libbpf's loop going for ever.
  return event.time > self->drain_start_ ? -EINTR : 0;
}

}  // namespace mprofiler::tracer
