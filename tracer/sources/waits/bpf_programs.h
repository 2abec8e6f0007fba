// The BPF programs, loaded and attached. They are detached when this goes away, also if the tracer is killed.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <functional>
#include <memory>
#include <vector>

#include "tracer/sources/waits/bpf/events.h"

namespace mprofiler::tracer {

class BpfPrograms {
 public:
  // Each event is the head of the structure that its type names.
  using Handler = std::function<void(const wait_event&)>;

  // Throws Error, with the reason, where they cannot run.
  BpfPrograms(bool discovers, bool copies_stacks, Handler handle);

  void record(pid_t pid, uint32_t scope) const { bpf_map_update_elem(recorded_, &pid, &scope, BPF_ANY); }
  void forget(pid_t pid) const { bpf_map_delete_elem(recorded_, &pid); }
  // Handles events until it has caught up with the time of the call, and returns how many.
  uint64_t drain();
  uint64_t lost_events() const;

 private:
  static int on_event(void* context, void* data, size_t size);

  Handler handle_;
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_{nullptr, bpf_object__close};
  std::vector<std::unique_ptr<bpf_link, int (*)(bpf_link*)>> links_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_{nullptr, ring_buffer__free};
  int recorded_ = -1, control_ = -1;
  uint64_t drain_start_ = 0, drained_ = 0;
};

}  // namespace mprofiler::tracer
