// Nearly all events are plain calls: they add a block of less than a mebibyte to malloc's heap where no live one lay,
// or free such a block of an arena, in a process that has a layout. A replay applies a run of them in one loop, and an
// observer can then go through it in a loop of its own, which is several times as fast as taking turns at each event.
#pragma once

#include <span>

#include "analyzer/layout/block.h"

namespace mprofiler::analyzer {

class ReplayedProcess;

// A plain call's effect on its process.
struct CallEffect {
  Block released;           // by a release, as it was when live
  uint64_t heap_bytes = 0;  // live in malloc's blocks after the call
  uint64_t resident = 0, waste = 0;
};

// Consecutive events of one process. Valid only during the call that it is passed to.
struct CallRun {
  // The effects of so many fit into the processor's first cache beside their events.
  static constexpr size_t kLongest = 128;

  uint64_t index;                       // of the first event
  std::span<const Event> events;        // never empty
  std::span<const CallEffect> effects;  // one for each
  const ReplayedProcess& process;       // its heap may be further on
};

// All ones or all zeros, to choose without a branch.
constexpr uint64_t mask_if(bool condition) { return -static_cast<uint64_t>(condition); }

}  // namespace mprofiler::analyzer
