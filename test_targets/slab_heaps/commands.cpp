// Shapes its heap as it is told to, and says what it and its allocator know of it. Each line of input is the number of
// the thread that is to act, where 0 is the main thread, and one of these. Each answer is "ready" and some numbers.
//
//   allocate COUNT LEAST MOST [ALIGNMENT]   blocks of random sizes, which it fills
//   free PERCENT [THREAD]                   that share of all blocks, or of one thread's, in random order
//   end                                     the thread ends
//   churn                                   it replaces blocks from now on: thread 1 the odd ones, thread 2 the even
//   list                                    prints "block ADDRESS USABLE THREAD" for each block
//   tid, count, property NAME, ranges       the last three ask the allocator
//   purge                                   gives by how much the resident anonymous memory fell
//   overwrite INDEX wild|cycle              spoils the link in a freed block, and gives its address
//
// Apart from the blocks, it allocates nothing itself.
#include <fcntl.h>
#include <gperftools/malloc_extension.h>
#include <malloc.h>
#include <mimalloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#pragma weak mi_collect
#pragma weak mi_heap_get_default
#pragma weak mi_heap_visit_blocks
[[gnu::weak]] MallocExtension* tcmalloc_extension() asm("_ZN15MallocExtension8instanceEv");

namespace {

struct Block {
  void* address;
  size_t thread;
};
struct Worker {
  pthread_t handle;
  sem_t has_command;
  bool is_started;
};

// The blocks in use come first, and then the freed ones, from the last that was freed to the first.
std::array<Block, 12'000'000> blocks;
size_t live_count;
std::array<Worker, 8> workers;
sem_t is_done;
std::array<char, 256> line;
std::array<const char*, 6> words;
std::array<size_t, 3> answer;

size_t number(size_t index) { return strtoul(words[index], nullptr, 10); }
bool is(const char* command) { return strcmp(words[1], command) == 0; }

void print(const char* label, std::array<size_t, 3> numbers) {
  std::array<char, 128> text{};
  const int length = snprintf(text.data(), text.size(), "%s %zu %zu %zu\n", label, numbers[0], numbers[1], numbers[2]);
  if (write(STDOUT_FILENO, text.data(), length) != length) _exit(1);
}

void allocate(size_t count, size_t least, size_t most, size_t alignment) {
  for (; count > 0; --count) {
    const size_t size = least + lrand48() % (most - least + 1);
    void* address = alignment != 0 ? memalign(alignment, size) : malloc(size);
    blocks.at(live_count++) = {.address = memset(address, 1, size), .thread = number(0)};
  }
}

void release(size_t percent) {
  const auto may_go = [](const Block& block) { return *words[3] == 0 || block.thread == number(3); };
  size_t count = 0;
  for (size_t index = 0; index < live_count; ++index) count += may_go(blocks[index]) ? 1 : 0;
  for (count = count * percent / 100; count > 0;) {
    Block& chosen = blocks[lrand48() % live_count];
    if (!may_go(chosen)) continue;
    free(chosen.address);
    std::swap(chosen, blocks[--live_count]);
    --count;
  }
}

// The blocks and bytes of this thread's heap. The main thread first takes over those of ended threads.
void count_mimalloc() {
  mi_collect(number(0) == 0);
  const auto add = [](const mi_heap_t*, const mi_heap_area_t*, void* block, size_t size, void*) {
    if (block != nullptr) answer = {answer[0] + 1, answer[1] + size};
    return true;
  };
  mi_heap_visit_blocks(mi_heap_get_default(), true, add, nullptr);
}

// The bytes of all spans, of the free ones, and of the slots that the spans have given out.
void add_range(void* /*unused*/, const base::MallocRange* range) {
  answer[0] += range->length;
  if (range->type == base::MallocRange::FREE) answer[1] += range->length;
  answer[2] += __builtin_lround(range->fraction * static_cast<double>(range->length));
}

size_t resident_bytes() {
  std::array<char, 4096> text{};
  const int file = open("/proc/self/smaps_rollup", O_RDONLY);
  if (read(file, text.data(), text.size() - 1) <= 0) _exit(1);
  close(file);
  return strtoul(strchr(strstr(text.data(), "Anonymous:"), ' '), nullptr, 10) * 1024;
}

void purge() {
  // mimalloc puts off the return of a segment's free slices by 25 ms, and by 1 ms more for each.
  if (mi_collect != nullptr) usleep(600'000);
  const size_t before = resident_bytes();
  mi_collect != nullptr ? mi_collect(true) : tcmalloc_extension()->ReleaseFreeMemory();
  const size_t after = resident_bytes();
  answer[0] = before > after ? before - after : 0;
}

void overwrite(void* block, bool makes_cycle) {
  answer[0] = reinterpret_cast<size_t>(block);
  *static_cast<size_t*>(block) = makes_cycle ? answer[0] : 0x4141414141414140;
}

void perform() {
  answer = {};
  if (is("allocate")) allocate(number(2), number(3), number(4), number(5));
  if (is("free")) release(number(2));
  if (is("tid")) answer[0] = gettid();
  if (is("count")) count_mimalloc();
  if (is("property") && !tcmalloc_extension()->GetNumericProperty(words[2], answer.data())) _exit(1);
  if (is("ranges")) tcmalloc_extension()->Ranges(nullptr, add_range);
  if (is("purge")) purge();
  if (is("overwrite")) overwrite(blocks.at(live_count + number(2)).address, strcmp(words[3], "cycle") == 0);
  for (size_t index = 0; is("list") && index < live_count; ++index) {
    const Block& block = blocks[index];
    print("block", {reinterpret_cast<size_t>(block.address), malloc_usable_size(block.address), block.thread});
  }
}

// The size changes with each round, so that slabs are freed and made anew.
[[noreturn]] void churn(size_t parity) {
  sem_post(&is_done);
  for (size_t round = 0;; ++round) {
    for (size_t index = parity; index < live_count; index += 2) {
      free(blocks[index].address);
      blocks[index].address = malloc(round % 2 == 0 ? 48 : 700);
    }
  }
}

void* serve(void* worker) {
  for (;;) {
    while (sem_wait(&static_cast<Worker*>(worker)->has_command) != 0) continue;
    if (is("end")) return nullptr;
    if (is("churn")) churn(number(0) % 2);
    perform();
    sem_post(&is_done);
  }
}

void hand_to(Worker& worker) {
  if (!worker.is_started) {
    sem_init(&worker.has_command, 0, 0);
    pthread_create(&worker.handle, nullptr, serve, &worker);
  }
  worker.is_started = !is("end");
  sem_post(&worker.has_command);
  if (!worker.is_started) pthread_join(worker.handle, nullptr);
  while (worker.is_started && sem_wait(&is_done) != 0) continue;
}

bool read_command() {
  line = {};
  for (char* next = line.data(); next == line.data() || next[-1] != '\n'; ++next) {
    if (next == &line.back() || read(STDIN_FILENO, next, 1) != 1) return false;
  }
  char* rest = line.data();
  for (const char*& word : words) word = rest != nullptr ? strsep(&rest, " \n") : "";
  return true;
}

}  // namespace

int main() {
  sem_init(&is_done, 0, 0);
  for (print("ready", answer); read_command(); print("ready", answer)) {
    number(0) == 0 ? perform() : hand_to(workers.at(number(0)));
  }
}
