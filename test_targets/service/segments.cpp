// A ring of buffers in System V shared memory, or with "posix" in POSIX shared memory. Culprit: attach_buffer.
#include <sys/mman.h>
#include <sys/shm.h>
#include <algorithm>
#include <string>

#include "../fragmentation/probe.h"

constexpr size_t kBufferSize = 6 * MIB;

SITE char* attach_buffer(bool is_posix) {
  if (is_posix) {
    const std::string name = "/segments-" + std::to_string(getpid());
    const int file = shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600);
    if (shm_unlink(name.c_str()) != 0 || ftruncate(file, kBufferSize) != 0) abort();
    return static_cast<char*>(mmap(nullptr, kBufferSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }
  const int segment = shmget(IPC_PRIVATE, kBufferSize, 0600);
  void* buffer = shmat(segment, nullptr, 0);
  shmctl(segment, IPC_RMID, nullptr);
  // A read-only header splits the mapping.
  mprotect(buffer, 4096, PROT_READ);
  return static_cast<char*>(buffer) + 4096;
}

int main(int /*argc*/, char** argv) {
  for (int count = has_flag(argv, "fixed") != 0 ? 0 : 9; count > 0; --count) {
    // A quarter of each is never touched, and takes no memory.
    std::fill_n(attach_buffer(has_flag(argv, "posix") != 0), kBufferSize / 4 * 3, 'x');
  }
  report(argv, 0);
}
