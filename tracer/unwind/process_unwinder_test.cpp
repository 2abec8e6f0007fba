#include "tracer/unwind/process_unwinder.h"

#include <execinfo.h>
#include <gmock/gmock.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace mprofiler::tracer {
namespace {

std::array<void*, 128> childs_backtrace;

void take_backtrace_and_stop(int) {
  backtrace(childs_backtrace.data(), childs_backtrace.size());
  ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
  raise(SIGSTOP);
  _exit(0);
}

// The stack leads from a handler on a stack of its own, which lies above the interrupted frames, through the C library.
TEST(ProcessUnwinder, FindsTheFramesThatLibgccFinds) {
  const pid_t child = fork();
  if (child == 0) {
    char handler_stack[1 << 17];
    const stack_t stack{.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_handler = take_backtrace_and_stop;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    int numbers[2] = {};
    qsort(numbers, 2, sizeof(int), [](const void*, const void*) { return raise(SIGUSR1); });
    _exit(0);
  }
  waitpid(child, nullptr, WUNTRACED);
  Registers registers;
  EXPECT_EQ(ptrace(PTRACE_GETREGS, child, nullptr, &registers.raw), 0);
  const ProcessMemory memory(child);
  const MappedModules modules(child, memory);
  std::vector<uint64_t> found;  // as backtrace gives them, from the signal's frame on
  bool is_interrupted = false;
  ProcessUnwinder(child, memory, modules).walk(registers, [&](const ProcessUnwinder::Frame& frame) {
    if (frame.is_signal_return || !found.empty()) found.push_back(frame.address + (is_interrupted ? 0 : 1));
    is_interrupted = frame.is_signal_return;
    return true;
  });
  const auto expected = memory.read<std::array<uint64_t, 128>>(reinterpret_cast<uint64_t>(&childs_backtrace));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);

  ASSERT_TRUE(expected);
  ASSERT_FALSE(found.empty());
  EXPECT_THAT(found,
              testing::ElementsAreArray(std::ranges::find(*expected, found[0]), std::ranges::find(*expected, 0)));
}

}  // namespace
}  // namespace mprofiler::tracer
