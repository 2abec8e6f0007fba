// Memory shared with a target. It lives in a memfd: that has no name for others to open, is not limited by a
// container's small /dev/shm, and goes away with its last user.
#pragma once

#include <boost/interprocess/mapped_region.hpp>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

class SharedFile {
 public:
  // The size is sealed, so a target cannot make the tracer fault by truncating it. Throws Error.
  SharedFile(const char* name, uint64_t size);

  const Descriptor& descriptor() const { return file_; }
  uint64_t size() const { return size_; }
  // Throws Error.
  boost::interprocess::mapped_region map(uint64_t offset, size_t size) const;
  // Gives the pages from `offset` on back, though a target may keep them mapped.
  void discard_from(uint64_t offset) const;

  // What Boost.Interprocess asks of a mappable object.
  boost::interprocess::mapping_handle_t get_mapping_handle() const { return {file_.get(), false}; }

 private:
  Descriptor file_;
  uint64_t size_;
};

}  // namespace mprofiler::tracer
