// An inspection is a trace of one moment of some processes, whether they run or have left a core file.
#pragma once

#include "tracer/inspect/heap_readers.h"
#include "tracer/recording/event_sink.h"

namespace mprofiler::tracer {

class InspectionLog {
 public:
  explicit InspectionLog(Recording& recording) : recording_(recording), sink_(recording) {}

  Recording& recording() { return recording_; }
  const Totals& totals() { return sink_.totals(); }

  // Adds one process, and tells the user what was found. It fills in the ids, times and names of allocators.
  void add(const HeapReaders& readers, logformat::Process process, logformat::Residency sample, HeapReading reading);

 private:
  Recording& recording_;
  EventSink sink_;
};

class InspectionTarget {
 public:
  virtual ~InspectionTarget() = default;

  // For the trace folder.
  virtual std::string name() const = 0;
  virtual std::vector<std::string> command() const = 0;
  // Adds at least one process, or throws Error.
  virtual void inspect(InspectionLog& log) = 0;
};

}  // namespace mprofiler::tracer
