// Runs a Follower on a thread of low priority, so that keys are answered at once and the recorder always comes first.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "analyzer/commands/top/picture.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer::top {

class PictureFeed {
 public:
  // The analysis is its own until it is destroyed.
  PictureFeed(Analysis& analysis, std::optional<uint32_t> pid);
  ~PictureFeed();

  // As for Follower.
  void choose_process(std::optional<uint32_t> pid);
  // The newest picture that was not taken yet, if there is one within that time. Throws what the Follower threw.
  std::optional<Picture> take(std::chrono::milliseconds patience);
  // The share of the events that has been replayed.
  double progress();

 private:
  void follow(Analysis& analysis);

  std::mutex mutex_;  // guards the members below
  std::condition_variable changed_;
  std::optional<uint32_t> pid_;
  std::optional<Picture> picture_;
  std::exception_ptr failure_;
  double progress_ = 0;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace mprofiler::analyzer::top
