#pragma once

#include "logformat/log/log_writer.h"
#include "tracer/inspect/references/roots.h"

namespace mprofiler::tracer {

// The references of one reading, ready for the log.
class HeapReferences {
 public:
  // The process may run again, or have ended.
  HeapReferences(const InspectedProcess& process, const HeapReading& reading, PointerScan scan,
                 ModuleCatalogue& modules, WaitingThread waiting = {});

  // Before compression, and generous.
  uint64_t bytes_in_log() const;
  // Gives the objects of each class kinds of their own. Returns the class of each kind; most have none.
  std::vector<std::string> split_kinds_by_class(HeapReading& reading) const;
  // `problems` are those of the reading.
  void write(logformat::LogWriter& log, uint32_t sample, const std::vector<std::string>& problems) &&;

 private:
  void name_classes(const InspectedProcess& process, ModuleCatalogue& modules);
  void keep_objects_of_allocator();
  bool is_chunk(uint64_t address) const;
  void take_references(uint32_t word_count, std::vector<logformat::Reference>& references);

  PointerScan scan_;
  BlockIndex blocks_;
  std::vector<NamedRoot> roots_;
  std::vector<std::string> classes_;
  std::vector<uint32_t> class_of_table_;  // both count from 1
};

}  // namespace mprofiler::tracer
