#include "analyzer/commands/top/picture_feed.h"

#include "analyzer/commands/top/follower.h"
#include "logformat/support/background.h"

namespace mprofiler::analyzer::top {

PictureFeed::PictureFeed(Analysis& analysis, std::optional<uint32_t> pid)
    : pid_(pid), thread_([this, &analysis] {
        yield_to_recorder();
        try {
          follow(analysis);
        } catch (...) {
          const std::lock_guard lock(mutex_);
          failure_ = std::current_exception();
          changed_.notify_all();
        }
      }) {}

PictureFeed::~PictureFeed() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void PictureFeed::choose_process(std::optional<uint32_t> pid) {
  const std::lock_guard lock(mutex_);
  pid_ = pid;
  changed_.notify_all();
}

std::optional<Picture> PictureFeed::take(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return picture_ || failure_; });
  if (failure_) std::rethrow_exception(failure_);
  return std::exchange(picture_, std::nullopt);
}

double PictureFeed::progress() {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void PictureFeed::follow(Analysis& analysis) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kBetweenLooks = std::chrono::milliseconds(100);
  Follower follower(analysis);
  std::unique_lock lock(mutex_);
  const auto unlocked = [&](const auto& work) {
    lock.unlock();
    auto result = work();
    lock.lock();
    return result;
  };
  for (bool has_changed = true; !stopping_;) {
    const std::optional<uint32_t> pid = pid_;
    follower.choose_process(pid);
    progress_ = unlocked([&] { return follower.work(); });
    if (progress_ < 1) continue;
    const Clock::time_point began = Clock::now();
    if (has_changed) picture_ = unlocked([&] { return follower.picture(); });
    changed_.notify_all();
    // The pictures of a large heap take at most half of the time.
    changed_.wait_for(lock, std::max(kBetweenLooks, Clock::now() - began), [&] { return stopping_ || pid_ != pid; });
    has_changed = unlocked([&] { return follower.read_on(); }) || pid_ != pid;
  }
}

}  // namespace mprofiler::analyzer::top
