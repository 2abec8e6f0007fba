// Usage: direct_writes FILE
// `writer` writes past the page cache until it has waited for 0.4 s. The exit status is 77 where that cannot be done.
#include <string.h>

#include "watcher.h"

int main(int count, char** words) {
  enum { kBlock = 16 << 20, kBlocksInFile = 2, kMostBlocks = 256 };
  static _Alignas(4096) char block[kBlock];
  require(count == 2, "usage");
  name_thread("writer");
  memset(block, 1, sizeof block);
  const int file = open(words[1], O_WRONLY | O_CREAT | O_DIRECT, 0600);
  if (file < 0) return 77;
  unlink(words[1]);
  const pid_t watcher = watcher_of(gettid());
  await_watcher();
  const int64_t started = time_asleep();
  int64_t blocks = 0;
  for (; blocks < kMostBlocks && time_asleep() - started < 400000000; ++blocks) {
    keep_pace_with(watcher);
    require(pwrite(file, block, kBlock, blocks % kBlocksInFile * kBlock) == kBlock, "pwrite");
  }
  report("writer", time_asleep() - started);
  report("bytes", blocks * kBlock);
}
