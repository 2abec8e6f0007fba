// Keeps a server's edition up with a recording that is under way. It works only while a page asks for news.
#pragma once

#include <condition_variable>
#include <thread>

#include "analyzer/commands/serve/edition.h"

namespace mprofiler::analyzer {

// Any thread may call it.
class Follower {
 public:
  explicit Follower(std::unique_ptr<Edition> first);
  ~Follower();
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;

  // {recording, edition, state, problem} of the latest edition, as page/data/source.ts reads it.
  Json news();
  // The latest, if `name` is empty. Null if it is neither that nor the one before, which a page may still be loading.
  std::shared_ptr<Edition> edition(const std::string& name);

 private:
  void follow();

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_watched_ = false, is_stopping_ = false;
  std::shared_ptr<Edition> latest_, previous_;
  std::string problem_;  // why the last attempt at a new edition failed
  std::thread thread_;
};

}  // namespace mprofiler::analyzer
