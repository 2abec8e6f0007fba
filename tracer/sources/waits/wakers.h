// Works out from the BPF programs' events who ended a wait, and through which file. Whoever proves to be at the other
// end is handed to discovery.
#pragma once

#include "tracer/sources/waits/watcher.h"

namespace mprofiler::tracer {

std::string_view name_in_event(const char (&name)[WAIT_NAME_BYTES]);

// Fills in `ending`, `waker` and `ready_file` of `row`, which is `process`'s wait in `reason`.
void explain_wake(WaitContext& context, const WatchedProcess& process, const WaitReason& reason, wait_wake_event event,
                  WaitRow& row);

// `process` woke one that is not recorded.
void follow_talk(WaitContext& context, WatchedProcess& process, wait_wake_event event);

}  // namespace mprofiler::tracer
