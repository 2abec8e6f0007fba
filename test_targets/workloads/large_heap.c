/* Usage: large_heap BLOCKS [small]. Holds that many blocks of mixed sizes, 200 bytes on average, among freed ones.
 * With "small" they all have 40 bytes, and are then freed in random order. It prints "ready", and from then on wakes
 * every millisecond, as a service would. For each byte of input it prints its longest stall since the last, in ns. */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static uint64_t random_below(uint64_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (state >> 24) % limit;
}

static size_t mixed_size(void) {
  const uint64_t share = random_below(1000);
  return share < 700 ? 8 + random_below(120) : share < 990 ? 128 + random_below(512) : 1024 + random_below(6400);
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const int is_small = argc > 2;
  const size_t wanted = strtoull(argv[1], NULL, 10), count = is_small ? wanted : wanted + wanted / 10;
  char** blocks = malloc(count * sizeof *blocks);
  if (!blocks) abort();
  for (size_t i = 0; i < count; i++) {
    const size_t size = is_small ? 40 : mixed_size();
    if (!(blocks[i] = malloc(size))) abort();
    memset(blocks[i], 0x5a, size);
  }
  /* Its buffer would be the first large request, at which glibc empties the fast bins. */
  setvbuf(stdout, NULL, _IONBF, 0);
  for (size_t left = count; left > (is_small ? 0 : wanted); left--) {
    const size_t chosen = random_below(left);
    free(blocks[chosen]);
    blocks[chosen] = blocks[left - 1];
  }
  puts("ready");

  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  for (int64_t last = now(), longest = 0;;) {
    const int is_asked = poll(&input, 1, 1) > 0;
    const int64_t time = now();
    if (time - last > longest) longest = time - last;
    last = time;
    if (!is_asked) continue;
    char byte;
    if (read(STDIN_FILENO, &byte, 1) != 1) _exit(0);
    printf("%lld\n", (long long)longest);
    longest = 0;
  }
}
