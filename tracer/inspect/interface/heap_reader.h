#pragma once

#include <memory>

#include "tracer/inspect/interface/reading_builder.h"

namespace mprofiler::tracer {

// Reads the heap of one allocator in one program image, as often as it is asked to.
class HeapReader {
 public:
  struct Identity {
    std::string allocator;  // as in logformat::Process
    std::string version;    // empty if unknown
    std::string path;       // of the module that holds it
    // Where a thread is if it is inside one of the allocator's calls. It may take in other code too.
    AddressSpan code;
  };

  explicit HeapReader(Identity given) : identity(std::move(given)) {}
  virtual ~HeapReader() = default;

  // The process waits for this, so it must be quick. Whatever is in the memory, it ends in a time and with memory in
  // proportion to the process's size. What fails the allocator's invariants is reported as a problem, not guessed at.
  virtual void read(const InspectedProcess& process, ReadingBuilder& reading) const = 0;
  // Its variables that point into the heap, as far as a reading does not list them as metadata.
  virtual std::vector<AddressSpan> own_variables() const { return {}; }

  const Identity identity;
};

}  // namespace mprofiler::tracer
