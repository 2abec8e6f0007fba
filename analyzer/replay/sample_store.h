#pragma once

#include <memory>

#include "analyzer/layout/reading.h"
#include "analyzer/trace/trace.h"

namespace mprofiler::analyzer {

// Loads residency samples by the index of their record, and keeps a few.
class SampleStore {
 public:
  explicit SampleStore(const Trace& trace);

  std::shared_ptr<const PageSample> load(uint32_t index);
  // The reading that was taken with that sample, or null. These are large, so none is kept.
  std::shared_ptr<const Reading> reading_with(uint32_t index);

 private:
  static constexpr size_t kKept = 8;

  const Trace* trace_;
  std::vector<logformat::RecordCursor<logformat::Residency>> cursors_;
  std::vector<std::pair<uint32_t, std::shared_ptr<const PageSample>>> recent_;
};

}  // namespace mprofiler::analyzer
