#include "tracer/tracee/tracee.h"

#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "tracer/targets/idle_child.h"
#include "tracer/targets/ptrace/seccomp_check.h"

namespace mprofiler::tracer {
namespace {

using testing::HasSubstr;

// Only a hang takes this long.
Stop next_stop(const Tracee& tracee) {
  const std::optional<Stop> stop = tracee.wait(idle_for(120'000'000'000));
  if (!stop) throw Error("it did not stop");
  return *stop;
}

class Tracing : public testing::Test {
 protected:
  void SetUp() override {
    const IdleChild child;
    if (!Tracee(child.pid()).seize(Tracee::Follows::nothing)) GTEST_SKIP() << "ptrace is not permitted";
  }

  static Tracee stopped(const IdleChild& child) {
    const Tracee tracee(child.pid());
    EXPECT_TRUE(tracee.seize(Tracee::Follows::nothing));
    tracee.interrupt();
    EXPECT_EQ(next_stop(tracee).kind, Stop::Kind::interrupt);
    return tracee;
  }
};

TEST_F(Tracing, TellsTheKernelsStopsApart) {
  const IdleChild child;
  const Tracee tracee = stopped(child);
  tracee.run_to_system_call();
  EXPECT_EQ(next_stop(tracee).kind, Stop::Kind::system_call);
  EXPECT_TRUE(tracee.is_entering_system_call());

  tracee.run();
  kill(child.pid(), SIGSTOP);
  const Stop delivery = next_stop(tracee);
  EXPECT_EQ(delivery.kind, Stop::Kind::signal);
  ASSERT_EQ(delivery.signal, SIGSTOP);
  tracee.run(delivery.signal);
  EXPECT_EQ(next_stop(tracee).kind, Stop::Kind::job_control);
}

TEST_F(Tracing, ASecondTracerIsToldWhoIsThere) {
  const IdleChild child;
  const Tracee tracee = stopped(child);
  ASSERT_FALSE(tracee.seize(Tracee::Follows::nothing));
  const int error = errno;
  EXPECT_THAT(refusal(child.pid(), error).what(), HasSubstr("traced by process " + std::to_string(getpid())));
}

// The filter takes a detour through arithmetic and scratch memory, which the check must follow.
void answer_call_with(uint32_t number, uint32_t action) {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 4),
                         BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 7),
                         BPF_STMT(BPF_ST, 3),
                         BPF_STMT(BPF_LDX | BPF_MEM, 3),
                         BPF_STMT(BPF_LD | BPF_IMM, number * 16 + 7),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 0, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, action),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(steps), steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

std::string seccomp_complaint(const Tracee& tracee, SystemCallsOf user) try {
  check_seccomp(tracee, user);
  return "";
} catch (const Error& error) {
  return error.what();
}

TEST_F(Tracing, OnlyAFilterThatKillsForANeededCallIsRefused) {
  const IdleChild killing([] { answer_call_with(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS); });
  const Tracee tracee = stopped(killing);
  if (ptrace(PTRACE_SECCOMP_GET_FILTER, killing.pid(), 0, nullptr) < 0) {
    EXPECT_THAT(seccomp_complaint(tracee, SystemCallsOf::shim), HasSubstr("--ignore-seccomp"));
    GTEST_SKIP() << "reading a filter takes CAP_SYS_ADMIN";
  }
  EXPECT_THAT(seccomp_complaint(tracee, SystemCallsOf::shim), HasSubstr("memfd_create"));
  EXPECT_EQ(seccomp_complaint(tracee, SystemCallsOf::trampolines), "");

  const IdleChild refusing([] { answer_call_with(SYS_memfd_create, SECCOMP_RET_ERRNO | EPERM); });
  EXPECT_EQ(seccomp_complaint(stopped(refusing), SystemCallsOf::shim), "");
  const IdleChild unrelated([] { answer_call_with(SYS_reboot, SECCOMP_RET_KILL_PROCESS); });
  EXPECT_EQ(seccomp_complaint(stopped(unrelated), SystemCallsOf::shim), "");
}

}  // namespace
}  // namespace mprofiler::tracer
