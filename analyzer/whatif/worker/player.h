// Performs a script against the process's allocator, and notes its RssAnon on the way.
#pragma once

#include "analyzer/whatif/worker/call_timer.h"
#include "analyzer/whatif/worker/pool.h"
#include "analyzer/whatif/worker/threads.h"

namespace mprofiler::analyzer::whatif {

class Player {
 public:
  Player(const uint8_t* script, Exchange& exchange);

  // Ends the process at the end of the script. It returns only on a thread that the script ends.
  void play();

 private:
  struct Slot {
    char* block;
    uint64_t size : 56;
    uint64_t pool : 8;  // its index plus one, or 0
  };

  uint64_t operand();
  void allocate(Op op, bool is_written);
  void* allocate_from_heap(Op op, const Slot& old, uint64_t size, uint64_t alignment);
  void* allocate_from_pool(Pool& pool, const Slot& old, uint64_t size);
  void release(const Slot& slot);
  void touch(const Slot& slot, uint64_t offset, uint64_t length);
  void trim(uint64_t pad);
  void advance_to(uint64_t time);
  void watch_peak();
  void take_reading(uint64_t rss_anon);
  void take_moment();
  [[noreturn]] void finish();

  const uint8_t* next_;
  Exchange& exchange_;
  const Job job_;
  Reading* next_reading_;
  Slot* slots_;
  Pool* pools_;
  Threads threads_;
  RssGauge gauge_;
  CallTimer timer_;
  uint64_t peak_ = 0;
  uint64_t touched_ = 0;  // bytes, since RssAnon was last read
  uint64_t started_ = read_clock();
  uint64_t slipped_ = 0;  // how much of the recorded pace has been given up
  uint64_t time_ = 0;
  uint64_t next_trim_;
};

}  // namespace mprofiler::analyzer::whatif
