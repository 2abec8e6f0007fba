// The allocator under test: whichever the loader bound, apart from two functions that the worker stands in front of.
//
// glibc allocates a table for each new thread with calloc. The trace holds that call already, and a second block could
// pin the top of a heap. So while the worker starts or joins a thread, the table comes from memory that it names.
#pragma once

#include <cstddef>

namespace mprofiler::analyzer::whatif {

void* allocator_calloc(size_t size);
void allocator_free(void* block);

// malloc_trim(0), or what the allocator has in its place.
void return_free_pages();

// The file that defines malloc, or null if it is glibc.
const char* library_of_malloc();

// For its lifetime, this thread's first calloc returns `memory`, which must be zeroed, and freeing that does nothing.
class ThreadTableLoan {
 public:
  ThreadTableLoan(void* memory, size_t size);
  ThreadTableLoan(const ThreadTableLoan&) = delete;
  ThreadTableLoan& operator=(const ThreadTableLoan&) = delete;
  ~ThreadTableLoan();
};

}  // namespace mprofiler::analyzer::whatif
