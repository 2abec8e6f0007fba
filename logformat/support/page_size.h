// The size of a page of the memory that is being looked at. That is this machine's, until a trace or a core file from
// another one is opened. The shim has its own, in preload/arch.
#pragma once

#include "logformat/support/processor.h"

namespace mprofiler {

// Nearly every computation on addresses needs it, so it is one value for the whole process and not a parameter.
extern uint64_t page_size_in_use;

inline uint64_t page_size() { return page_size_in_use; }
uint64_t page_size_of_this_machine();

constexpr bool is_page_size(uint64_t bytes) { return bytes == kSmallestPage || bytes == 16 << 10 || bytes == 64 << 10; }
// To change the size, no other thread may be at work on addresses.
void use_page_size(uint64_t bytes);

// Division by a variable is slow, and these are on hot paths.
inline uint64_t page_floor(uint64_t address) { return address & -page_size(); }
inline uint64_t page_ceil(uint64_t address) { return page_floor(address + page_size() - 1); }

// A transparent huge page fills one page table: 2 MiB, 32 MiB or 512 MiB.
inline uint64_t huge_page_size() { return page_size() / sizeof(uint64_t) * page_size(); }

}  // namespace mprofiler
