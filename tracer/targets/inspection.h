// An inspection is a trace of one moment of some processes, whether they run or have left a core file.
#pragma once

#include "tracer/inspect/heap_readers.h"
#include "tracer/inspect/references/heap_references.h"
#include "tracer/recording/event_sink.h"
#include "tracer/sources/service/service_log.h"

namespace mprofiler::tracer {

class InspectionLog {
 public:
  explicit InspectionLog(Recording& recording) : recording_(recording), sink_(recording), service_(recording) {}

  Recording& recording() { return recording_; }
  ProcessMeter& meter() { return service_.meter(); }
  const Totals& totals() { return sink_.totals(); }

  // Adds one process, and tells the user what was found. It fills in the ids, times and names of allocators.
  // `metered` is empty for a core.
  void add(const HeapReaders& readers, logformat::Process process, logformat::Residency sample, HeapReading reading,
           std::optional<HeapReferences> references, std::optional<MeteredProcess> metered = std::nullopt);
  // After the last process.
  void finish() { service_.add({.reason = logformat::Residency::Reason::mark}, std::move(metered_)); }

 private:
  Recording& recording_;
  EventSink sink_;
  ServiceLog service_;
  std::vector<MeteredProcess> metered_;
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
