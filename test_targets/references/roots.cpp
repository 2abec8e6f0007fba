// Holds one block from each kind of root, and loses one behind each kind of stale pointer. Then it sets a mark, prints
// "ready" and waits for its input to end. The tests know each block by its size, in units of 4 KiB.
#include <mprofiler.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <unordered_map>

struct Shape {
  virtual ~Shape() = default;
};
struct Circle : Shape {
  char bytes[88] = {};
};
template <class Item>
struct Box : Shape {
  Item items[22] = {};
};

void* g_plain;
char* g_interior;
void *g_first_sharer, *g_second_sharer;
thread_local void* t_cache;
Shape* g_shapes[30];
auto& g_list = *new std::list<void*>;
auto& g_table = *new std::unordered_map<int, void*>;

namespace {

sem_t has_started;

[[gnu::noinline]] void* take(size_t units) { return memset(malloc(units << 12), 0, units << 12); }

[[gnu::noinline]] void wipe_stack() {
  char bytes[1 << 14];
  explicit_bzero(bytes, sizeof bytes);
}

// Deeper than any later call reaches.
[[gnu::noinline]] void lose_below_stack_pointer(size_t units) {
  void* volatile slots[8192];
  slots[0] = take(units);
  asm volatile("" : : "r"(slots) : "memory");
}

[[gnu::noinline]] void lose_behind_free_block(size_t holder_bytes, size_t units) {
  void** holder = static_cast<void**>(calloc(1, holder_bytes));
  holder[8] = take(units);
  free(static_cast<void*>(holder));
}

// The block's last word is where glibc's top begins.
[[gnu::noinline]] void lose_before_top() { memset(malloc((14 << 12) - 8), 0, (14 << 12) - 8); }

[[gnu::noinline]] void lose_with_tail() { *static_cast<void**>(take(16)) = take(20); }

void* end_after_losing(void*) {
  lose_below_stack_pointer(12);
  wipe_stack();
  return nullptr;
}

void* hold_in_register(void*) {
  void* block = take(6);
  t_cache = take(3);
  wipe_stack();
  sem_post(&has_started);
#ifdef __x86_64__
  long call = 34;  // pause
  asm volatile("1: mov $34, %%eax; syscall; jmp 1b" : "+a"(call) : "b"(block) : "rcx", "r11", "memory");
#else
  register void* held asm("x19") = block;
  // ppoll for nothing
  asm volatile("1: mov x0, 0; mov x1, 0; mov x2, 0; mov x3, 0; mov x8, 73; svc 0; b 1b" : : "r"(held) : "memory");
#endif
  return nullptr;
}

[[gnu::noinline]] void fill_roots() {
  g_plain = take(1);
  g_interior = static_cast<char*>(take(2)) + 1001;
  g_first_sharer = g_second_sharer = take(4);
  *static_cast<void**>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = take(24);
  for (int index = 0; index < 30; ++index)
    g_shapes[index] = index < 20 ? static_cast<Shape*>(new Circle) : new Box<long>;
  for (int index = 0; index < 200'000; ++index) g_list.push_back(nullptr);
  for (int index = 0; index < 2000; ++index) {
    void* value = calloc(1, 1024);
    g_table[index] = value;
  }
}

[[gnu::noinline]] void wait_with_block() {
  void* volatile block = take(5);
  // A variable keeps what a frame also points to.
  void* volatile borrowed = g_plain;
  lose_before_top();
  wipe_stack();
  mprofiler_mark("steady");
  write(STDOUT_FILENO, "ready\n", 6);
  char byte = 0;
  while (read(STDIN_FILENO, &byte, 1) > 0 && borrowed != nullptr) continue;
  free(block);
}

}  // namespace

int main() {
  pthread_t thread;
  sem_init(&has_started, 0, 0);
  pthread_create(&thread, nullptr, hold_in_register, nullptr);
  sem_wait(&has_started);
  pthread_create(&thread, nullptr, end_after_losing, nullptr);
  pthread_join(thread, nullptr);
  fill_roots();
  lose_below_stack_pointer(8);
  lose_behind_free_block(200, 10);
  lose_with_tail();
  wipe_stack();
  wait_with_block();
}
