#include "tracer/targets/attach/find_processes.h"

#include <gmock/gmock.h>

#include <fstream>

#include "logformat/support/error.h"
#include "tracer/targets/attach/examine.h"
#include "tracer/targets/idle_child.h"

namespace mprofiler::tracer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Finding : public testing::Test {
 protected:
  // Each test has its own name, since a grandchild of the one before may still be dying.
  static inline int tests_so_far = 0;
  const std::string name = "find" + std::to_string(getpid()) + '-' + std::to_string(++tests_so_far);
  const std::function<void()> take_name = [this] { prctl(PR_SET_NAME, name.c_str()); };
};

TEST_F(Finding, TakesOnlyAWholeName) {
  const IdleChild child(take_name);
  EXPECT_THAT(find_processes_named(name, SeveralMatches::refuse), ElementsAre(child.pid()));
  EXPECT_THROW(find_processes_named(name.substr(1), SeveralMatches::take_all), Error);
}

TEST_F(Finding, SeveralMatchesMustBeAskedFor) {
  const IdleChild first(take_name), second(take_name);
  EXPECT_THAT(find_processes_named(name, SeveralMatches::take_all),
              testing::UnorderedElementsAre(first.pid(), second.pid()));
  EXPECT_THROW(find_processes_named(name, SeveralMatches::refuse), Error);
  EXPECT_THROW(find_processes_named(name, SeveralMatches::take_family), Error);
}

TEST_F(Finding, AFamilyIsTakenByItsHead) {
  const IdleChild server([this] {
    take_name();
    // Like its parent, it goes on to say that it is ready, and sleeps.
    if (fork() == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  });
  EXPECT_EQ(find_processes_named(name, SeveralMatches::take_all).size(), 2U);
  EXPECT_THAT(find_processes_named(name, SeveralMatches::take_family), ElementsAre(server.pid()));
}

TEST_F(Finding, AZombieIsNoMatch) {
  const IdleChild dead(take_name), living(take_name);
  dead.stop_with(SIGKILL);
  EXPECT_THAT(find_processes_named(name, SeveralMatches::refuse), ElementsAre(living.pid()));
  EXPECT_THAT([&] { find_process(dead.pid()); }, ThrowsMessage<Error>(HasSubstr("ended")));
}

TEST(Examining, AStoppedProcessIsRefused) {
  const IdleChild child;
  if (!std::ifstream("/proc/" + std::to_string(child.pid()) + "/mem")) GTEST_SKIP() << "ptrace is not permitted";
  child.stop_with(SIGSTOP);
  EXPECT_THAT([&] { examine(child.pid()); }, ThrowsMessage<Error>(HasSubstr("kill -CONT")));
}

}  // namespace
}  // namespace mprofiler::tracer
