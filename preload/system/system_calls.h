// The kernel, without the C library: nothing here touches errno, takes a lock or is a cancellation point.
#pragma once

#include <sys/syscall.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "logformat/support/page_size.h"
#include "preload/arch/machine.h"

namespace mprofiler::preload {

constexpr uintptr_t page_start(uintptr_t address) { return address & ~(kPageSize - 1); }
constexpr uintptr_t page_end(uintptr_t address) { return page_start(address + kPageSize - 1); }

template <class... Arguments>
long system_call(long number, Arguments... arguments) {
  return raw_system_call(number, (long)arguments...);  // pointers, integers and nullptr alike
}

template <class T>
T& at_address(uintptr_t address) {
  return *reinterpret_cast<T*>(address);
}

template <class T>
uintptr_t address_of(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

struct AddressRange {
  uintptr_t start = 0;
  uintptr_t size = 0;

  bool contains(uintptr_t address) const { return address - start < size; }
};

// Shared memory, so that it stays out of the program's RssAnon. A forked child does not get it. Null on failure.
void* map_memory(size_t bytes, int file = -1);
void unmap_memory(void* start, size_t bytes);

// Whether the 8 bytes at `address` can be read.
bool is_readable(uintptr_t address);

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, long milliseconds);
void futex_wake(const std::atomic<uint32_t>& word);

class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  uint64_t previous_ = 0;
};

// For rare paths only. Signals are blocked meanwhile, so that no handler waits for a lock that its own thread holds.
class LockHeld {
 public:
  explicit LockHeld(std::atomic<uint32_t>& lock);
  ~LockHeld();

 private:
  SignalsBlocked signals_;
  std::atomic<uint32_t>& lock_;
};

class OpenFile {
 public:
  explicit OpenFile(long number) : number_(static_cast<int>(number)) {}
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() {
    if (number_ >= 0) system_call(SYS_close, number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace mprofiler::preload
