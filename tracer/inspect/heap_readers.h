#pragma once

#include "tracer/inspect/interface/heap_reader.h"

namespace mprofiler::tracer {

// The readers for all allocators that one program image uses. A program that links another allocator in under a prefix
// keeps glibc's heap beside it.
class HeapReaders {
 public:
  explicit HeapReaders(const InspectedProcess& process);

  // For --no-python. It holds for all readers that are made from then on.
  static void leave_out_python() { reads_python_ = false; }

  const std::vector<std::unique_ptr<HeapReader>>& all() const { return readers_; }
  // For a core that is cut short: adds a reader for what is left of a heap whose allocator is cut off.
  void add_remnants(const InspectedProcess& process);
  // For each allocator that is there but is not understood, a sentence that says so.
  const std::vector<std::string>& refusals() const { return refusals_; }
  // See HeapReader::own_variables.
  std::vector<AddressSpan> own_variables() const {
    std::vector<AddressSpan> spans;
    for (const auto& reader : readers_) {
      for (const AddressSpan span : reader->own_variables()) spans.push_back(span);
    }
    return spans;
  }

  // The part of a reading for which the process must stand still.
  struct Unfinished {
    ReadingBuilder builder;
    const HeapReader* largest = nullptr;        // null if there is no reader
    std::vector<logformat::KeyValue> settings;  // of that one
    std::vector<InspectedThread> threads;
    const HeapReader* object_reader = nullptr;
    std::optional<ReadingBuilder> objects;

    HeapReading finish() &&;
  };
  Unfinished read(const InspectedProcess& process, uint64_t written_bytes, bool wants_blocks_in_use) const;

 private:
  std::vector<std::unique_ptr<HeapReader>> readers_;
  std::unique_ptr<HeapReader>
      object_reader_;  // Python's objects are no blocks of malloc's, and get a reading of their own
  std::vector<std::string> refusals_;
  static inline bool reads_python_ = true;
};

}  // namespace mprofiler::tracer
