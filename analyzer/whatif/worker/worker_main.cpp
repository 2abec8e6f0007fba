// The process that `manalyze whatif` starts once for each candidate, with that candidate's environment.
#include <gnu/libc-version.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "analyzer/whatif/worker/allocator.h"
#include "analyzer/whatif/worker/oldest_symbols.h"
#include "analyzer/whatif/worker/player.h"

namespace {

void* map_whole_file(int file, int protection) {
  const off_t size = lseek(file, 0, SEEK_END);
  if (size <= 0) return nullptr;
  void* memory = mmap(nullptr, size, protection, MAP_SHARED, file, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

}  // namespace

// The linker sends the start-up code's call here. An older glibc then runs no constructor, and the worker has none.
using StartMain = int(void*, int, char**, void*, void*, void*, void*);
extern "C" StartMain first_start_main;
asm(".symver first_start_main, __libc_start_main@" MPROFILER_FIRST_GLIBC);
extern "C" int __wrap___libc_start_main(void* run, int count, char** words, void* start, void* end, void* loader_end,
                                        void* stack) {
  return first_start_main(run, count, words, start, end, loader_end, stack);
}

int main() {
  using namespace mprofiler::analyzer::whatif;
  const auto* script = static_cast<const uint8_t*>(map_whole_file(kScriptDescriptor, PROT_READ));
  auto* exchange = static_cast<Exchange*>(map_whole_file(kExchangeDescriptor, PROT_READ | PROT_WRITE));
  if (script == nullptr || exchange == nullptr) {
    constexpr char kMessage[] = "mprofiler-replay: no script to perform; this program is run by `manalyze whatif`\n";
    return write(STDERR_FILENO, kMessage, sizeof kMessage - 1) < 0 ? 1 : 2;
  }
  strncpy(exchange->libc_version, gnu_get_libc_version(), sizeof exchange->libc_version - 1);
  if (const char* library = library_of_malloc()) {
    strncpy(exchange->malloc_library, library, sizeof exchange->malloc_library - 1);
  } else if (exchange->job.needs_other_malloc) {
    end_replay(*exchange, Ending::malloc_not_replaced);
  }
  Player(script, *exchange).play();
}
