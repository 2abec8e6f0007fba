#include "tracer/targets/ptrace/borrowed_thread.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <csignal>

#include "logformat/support/error.h"
#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

// The stub goes into the padding behind a module's code, and stays there: a thread that an earlier tracer left may
// still be running it.
uint64_t install_stub(const ProcessMemory& memory, const MappedModules& modules) {
  const std::string_view code = call_stub::code();
  for (const bool is_vdso : {false, true}) {
    for (size_t index = modules.all().size(); index-- > 0;) {
      const MappedModule* module = &modules.all()[index];
      const uint64_t page_end = page_ceil(module->code_end);
      const uint64_t start = page_end - code.size();
      if (module->is_vdso != is_vdso || start < module->code_end || page_end != module->code_mapping.end) continue;
      if (memory.read_bytes(start, code.size()) == code || memory.write(start, code)) return start;
    }
  }
  throw Error("its code cannot be written to");
}

// Unlike ProcessMemory, this fails on a guard page.
bool write_to_stack(pid_t tid, uint64_t address, call_stub::Frame frame) {
  const iovec from{frame.data(), sizeof frame}, to{reinterpret_cast<void*>(address), sizeof frame};
  return process_vm_writev(tid, &from, 1, &to, 1, 0) == sizeof frame;
}

}  // namespace

BorrowedThread::BorrowedThread(Tracee tracee, const ProcessMemory& memory, const MappedModules& modules,
                               uint64_t errno_function, Idle idle)
    : tracee_(tracee), memory_(memory), idle_(std::move(idle)) {
  const auto registers = tracee_.registers();
  const auto mask = tracee_.signal_mask();
  if (!registers || !mask) throw Error("it has ended");
  if (call_stub::has_shadow_stack(read_proc(tracee_.tid(), "status")))
    throw Error("it runs with a shadow stack, so mprofiler cannot make calls in it");
  original_ = *registers;
  code_ = install_stub(memory, modules);
  if (!write_to_stack(tracee_.tid(), call_stub::frame_address(original_),
                      call_stub::make_frame(original_, *mask, errno_function))) {
    throw_errno("its stack cannot be written to");
  }
  // The one step that changes the thread's course. From here on, the stub puts back whatever else is changed.
  tracee_.set_registers(call_stub::entry_registers(original_, code_));
  // A blocked fault would kill the process.
  uint64_t faults = 0;
  for (const int fault : {SIGSEGV, SIGBUS, SIGSYS}) faults |= 1ULL << (fault - 1);
  tracee_.set_signal_mask(*mask | ~faults);

  request_ = call_stub::request_address(run_to_stop_at(call_stub::after_asking()));
  if (has_restored_itself_) {
    give_back();
    throw Error("it is out of address space");
  }
}

BorrowedThread::~BorrowedThread() {
  if (!is_waiting_for_request_) return;
  try {
    // Whatever made the caller give up, these few steps are worth waiting for.
    idle_ = idle_for(5'000'000'000);
    run_to_stop_at(call_stub::after_restoring());
    give_back();
  } catch (const Error&) {
    return;  // it has ended, or will finish alone
  }
}

// The stub could do this too. But then a signal that came meanwhile would be handled before the thread's system call
// is made again, and would not interrupt it.
void BorrowedThread::give_back() {
  tracee_.interrupt();
  tracee_.run();
  const auto stop = tracee_.wait(idle_);
  if (stop && (stop->kind == Stop::Kind::interrupt || stop->kind == Stop::Kind::job_control)) {
    tracee_.set_registers(original_);
  }
}

Registers BorrowedThread::run_to_stop_at(uint64_t offset) {
  is_waiting_for_request_ = false;
  for (int signal = 0;;) {
    tracee_.run_to_system_call(signal);
    const auto stop = tracee_.wait(idle_);
    if (!stop)
      throw Error("a call that mprofiler made in it did not return in time; another thread may hold the loader's lock");
    if (stop->kind == Stop::Kind::ended || stop->kind == Stop::Kind::exec) throw Error("it has ended");
    signal = stop->signal;
    if (stop->kind != Stop::Kind::system_call || tracee_.is_entering_system_call()) continue;
    const Registers registers = tracee_.registers().value_or(Registers());
    has_restored_itself_ = registers.pc() == code_ + call_stub::after_restoring();
    is_waiting_for_request_ = registers.pc() == code_ + call_stub::after_asking();
    if (has_restored_itself_ || registers.pc() == code_ + offset) return registers;
  }
}

uint64_t BorrowedThread::make(const call_stub::Request& request) {
  if (!is_waiting_for_request_ || !memory_.write(request_, bytes_of(request))) throw Error("it has ended");
  return call_stub::last_result(run_to_stop_at(call_stub::after_asking()));
}

uint64_t BorrowedThread::call(uint64_t function, const Arguments& arguments) {
  if (function == 0) throw Error("its C library lacks a function that is needed");
  return make({function, arguments});
}

long BorrowedThread::system_call(long number, const Arguments& arguments) {
  return static_cast<long>(make({code_ + call_stub::system_call_entry(), arguments, static_cast<uint64_t>(number)}));
}

long BorrowedThread::open_descriptor(long number, const Arguments& arguments) {
  if (descriptors_ == call_stub::kDescriptorSlots) return -EMFILE;
  return static_cast<long>(
      make({code_ + call_stub::system_call_entry(), arguments, static_cast<uint64_t>(number), ++descriptors_}));
}

uint64_t BorrowedThread::place(std::string_view bytes) {
  const uint64_t address = request_ + call_stub::kScratchOffset + placed_bytes_;
  placed_bytes_ += bytes.size() / 8 * 8 + 8;
  if (placed_bytes_ > call_stub::kScratchBytes || !memory_.write(address, bytes)) {
    throw Error(fmt::format("{} bytes could not be copied into it", bytes.size()));
  }
  return address;
}

// Below the module, since the heap grows from above a program.
uint64_t map_code_near(BorrowedThread& thread, const std::vector<MapsLine>& maps, const MappedModule& module,
                       uint64_t bytes) {
  constexpr uint64_t kReach = 1 << 30;
  uint64_t end = module.extent.start;
  for (auto line = maps.rbegin();; ++line) {
    const bool is_lowest = line == maps.rend();
    if (!is_lowest && line->start >= end) continue;
    if (module.extent.start - end > kReach || end < bytes) break;
    if (is_lowest || line->end + bytes <= end) {
      const long start = thread.system_call(SYS_mmap, {end - bytes, bytes, PROT_READ | PROT_EXEC,
                                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, ~0ULL, 0});
      if (start > 0) return start;
    }
    if (is_lowest) break;
    end = line->start;
  }
  throw Error("no code can be mapped near its allocator");
}

}  // namespace mprofiler::tracer
