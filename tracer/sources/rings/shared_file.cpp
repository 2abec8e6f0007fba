#include "tracer/sources/rings/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "logformat/support/error.h"

namespace mprofiler::tracer {

SharedFile::SharedFile(const char* name, uint64_t size)
    : file_(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)), size_(size) {
  if (!file_ || fchmod(file_.get(), 0600) != 0 || ftruncate(file_.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw_errno("cannot create shared memory");
  }
}

boost::interprocess::mapped_region SharedFile::map(uint64_t offset, size_t size) const try {
  return {*this, boost::interprocess::read_write, static_cast<boost::interprocess::offset_t>(offset), size};
} catch (const boost::interprocess::interprocess_exception& error) {
  throw Error(std::string("cannot map shared memory: ") + error.what());
}

void SharedFile::discard_from(uint64_t offset) const {
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size_ - offset));
}

}  // namespace mprofiler::tracer
