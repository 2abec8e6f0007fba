#include "tracer/session/marks.h"

#include <gmock/gmock.h>

#include <future>

#include "logformat/ring/ring_records.h"
#include "logformat/support/error.h"
#include "tracer/targets/idle_child.h"

namespace mprofiler::tracer {
namespace {

class Marking : public testing::Test {
 protected:
  using Marks = std::vector<std::pair<pid_t, std::string>>;

  // Serves the request, which another thread makes. Throws what that throws.
  void mark(pid_t pid, const std::string& name) {
    std::future<void> answer = std::async(std::launch::async, request_mark, pid, name);
    while (answer.wait_for(std::chrono::seconds(0)) != std::future_status::ready) loop.run_once(1);
    answer.get();
  }

  const IdleChild recorded, unrecorded;
  Marks marks;
  EventLoop loop;
  std::unique_ptr<MessageSocket> socket = listen_for_marks(loop, getpid(), [this](pid_t pid, const std::string& name) {
    if (pid == recorded.pid()) marks.emplace_back(pid, name);
    return pid == recorded.pid();
  });
};

TEST_F(Marking, ReachesTheTracerAmongTheAncestors) {
  const std::string odd("a\0\n\xff", 4);
  mark(recorded.pid(), odd);
  EXPECT_EQ(marks, (Marks{{recorded.pid(), odd}}));
}

TEST_F(Marking, ALongNameIsCut) {
  mark(recorded.pid(), std::string(100'000, 'x'));
  EXPECT_EQ(marks, (Marks{{recorded.pid(), std::string(ring::kMaxTextBytes, 'x')}}));
}

TEST_F(Marking, ForATracerWhoseCommandHasEndedItGoesToARecordedChild) {
  mark(getpid(), "later");
  EXPECT_EQ(marks, (Marks{{recorded.pid(), "later"}}));
}

TEST_F(Marking, AProcessThatIsNotRecordedIsRefused) {
  EXPECT_THROW(mark(unrecorded.pid(), "x"), Error);
  EXPECT_EQ(marks, Marks());
}

}  // namespace
}  // namespace mprofiler::tracer
