// The tracer's side of the page that all targets share: it shows them that the tracer lives, and turns their doorbell
// into a descriptor that the event loop can wait for.
#pragma once

#include <thread>

#include "logformat/ring/shared_memory.h"
#include "tracer/sources/rings/shared_file.h"

namespace mprofiler::tracer {

class SessionPage {
 public:
  SessionPage();
  ~SessionPage();

  const Descriptor& memory() const { return file_.descriptor(); }
  // An eventfd.
  const Descriptor& doorbell() const { return doorbell_; }

  void stop_targets() { page_.stopped = 1; }
  uint32_t lost_children() const { return page_.lost_children; }
  ring::FailedCall lost_child_cause() const { return page_.lost_child_cause; }
  // False if the kernel has no robust futexes.
  bool shows_tracer_death() const { return shows_tracer_death_; }

 private:
  void answer_doorbell();

  SharedFile file_;
  boost::interprocess::mapped_region region_;
  ring::SessionPage& page_;
  Descriptor doorbell_;
  std::atomic<bool> is_closing_ = false;
  bool shows_tracer_death_ = false;
  std::thread thread_;
};

}  // namespace mprofiler::tracer
