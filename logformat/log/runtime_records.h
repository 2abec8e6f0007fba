// What a trace holds of Python's own heap, besides its events. Kinds and field numbers are part of the file format.
#pragma once

#include "logformat/log/heap_records.h"

namespace mprofiler::logformat {

// pymalloc's arenas, as they were read together with the Reading that names the same sample. Each arena is a slab.
struct ObjectReading : Reading {
  static constexpr uint16_t kKind = 65;
};

// One object that this stack made had this type. A stack can have several such records, and several types.
struct ObjectType {
  static constexpr uint16_t kKind = 66;
  StackId stack = StackId::none;
  std::string name;  // empty for a block that is no object itself, such as the items of a list
  MPROFILER_FIELDS(1, self.stack, 2, self.name)
};

// Comes before the first event of a process that is about one of Python's objects.
struct ObjectsRecorded {
  static constexpr uint16_t kKind = 67;
  ProcessId process{};
  MPROFILER_FIELDS(1, self.process)
};

}  // namespace mprofiler::logformat
