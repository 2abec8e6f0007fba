#include "analyzer/commands/serve/follower.h"

#include "analyzer/render/sink.h"

namespace mprofiler::analyzer {
namespace {

// The recorder writes about once a second. Each edition replays the whole trace, so the pause grows with that.
constexpr std::chrono::milliseconds kShortestPause{500};
constexpr int kPausePerWork = 4;

const char* news_of(RecordingState state) {
  return state == RecordingState::under_way ? "under way" : state == RecordingState::ended ? "ended" : "abandoned";
}

}  // namespace

Follower::Follower(std::unique_ptr<Edition> first) : latest_(std::move(first)), thread_([this] { follow(); }) {}

Follower::~Follower() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

Json Follower::news() {
  const std::lock_guard lock(mutex_);
  is_watched_ = true;
  changed_.notify_all();
  return {{"recording", std::to_string(latest_->trace().start().unix_time)},
          {"edition", latest_->name()},
          {"state", news_of(latest_->state())},
          {"problem", problem_}};
}

std::shared_ptr<Edition> Follower::edition(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (name.empty() || name == latest_->name()) return latest_;
  return previous_ && name == previous_->name() ? previous_ : nullptr;
}

void Follower::follow() {
  std::unique_lock lock(mutex_);
  while (latest_->state() == RecordingState::under_way) {
    changed_.wait(lock, [&] { return is_watched_ || is_stopping_; });
    if (is_stopping_) return;
    is_watched_ = false;
    const std::shared_ptr<const Edition> old = latest_;
    if (!old->trace().has_grown() && old->trace().recording_state() == old->state()) continue;

    lock.unlock();
    const auto began = std::chrono::steady_clock::now();
    std::shared_ptr<Edition> next;
    std::string problem;
    try {
      next = old->next();
    } catch (const std::exception& error) {
      problem = error.what();
    }
    const auto work = std::chrono::steady_clock::now() - began;
    if (next && next->state() == RecordingState::ended) warn("the recording has ended");
    if (next && next->state() == RecordingState::abandoned) warn("the recorder has stopped without ending its trace");
    lock.lock();

    if (next) previous_ = std::exchange(latest_, next);
    problem_ = problem;
    changed_.wait_for(lock, std::max<std::chrono::nanoseconds>(kShortestPause, kPausePerWork * work),
                      [&] { return is_stopping_; });
  }
}

}  // namespace mprofiler::analyzer
