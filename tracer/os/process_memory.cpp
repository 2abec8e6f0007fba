#include "tracer/os/process_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <sys/uio.h>
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {

ProcessMemory::ProcessMemory(pid_t id) : file_(open(proc_path(id, "mem").c_str(), O_RDWR | O_CLOEXEC)) {}

// An address that is only unmapped gives an error instead.
bool ProcessMemory::is_gone() const {
  char byte = 0;
  return pread(file_.get(), &byte, 1, 0) == 0;
}

size_t ProcessMemory::read_some(uint64_t address, void* bytes, size_t size) const {
  const iovec here{bytes, size}, there{reinterpret_cast<void*>(address), size};
  const ssize_t count = read_only_id_ != 0 ? process_vm_readv(read_only_id_, &here, 1, &there, 1, 0)
                                           : pread(file_.get(), bytes, size, static_cast<off_t>(address));
  return std::max<ssize_t>(count, 0);
}

bool ProcessMemory::write(uint64_t address, std::string_view bytes) const {
  return pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
         static_cast<ssize_t>(bytes.size());
}

}  // namespace mprofiler::tracer
