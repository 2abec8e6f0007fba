#include "logformat/ring/attach_entry.h"

#include "preload/hooks/intercept.h"
#include "preload/hooks/pymalloc_hooks.h"

namespace mprofiler::preload {
namespace {

ring::AttachResult join_new_recording(const char* rendezvous) {
  const LockHeld lock(process.connect_lock);
  if (ring::ProcessHeader* earlier = process.header) {
    if (is_tracer_listening(*inherited.session) && earlier->abandoned == 0) return ring::AttachResult::already_recorded;
    // A tracer that was killed has not told the threads to leave its rings.
    earlier->abandoned = 1;
    ++earlier->epoch;
  }
  set_rendezvous(rendezvous);
  if (connect_to_tracer(ring::Greeting::attach)) return ring::AttachResult::attached;
  report_failed_connection();
  return ring::AttachResult::no_connection;
}

}  // namespace

extern "C" MPROFILER_EXPORT ring::AttachResult mprofiler_attach(const char* rendezvous, uint32_t protocol_version) {
  if (protocol_version != ring::kProtocolVersion) return ring::AttachResult::other_release;
  const ring::AttachResult result = join_new_recording(rendezvous);
  if (result == ring::AttachResult::attached) {
    // Announces the modules and connects mprofiler.h, even in a process that never allocates again.
    const HookScope scope(MPROFILER_CALLER());
    hook_pymalloc_after_attach();
  }
  return result;
}

}  // namespace mprofiler::preload
