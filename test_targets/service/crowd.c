/* Usage: crowd PROCESSES MAPPINGS. Each process maps that many pieces of memory, and then keeps changing its size a
 * little until its input ends. */
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../fragmentation/probe.h"

SITE void map_piece(int kind) {
  char* piece = mmap(NULL, 8192, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0);
  if (piece == MAP_FAILED) abort();
  piece[0] = 1;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  int is_first = 1;
  for (long left = strtol(argv[1], NULL, 10); left > 1 && is_first; left--) is_first = fork() != 0;
  for (long left = strtol(argv[2], NULL, 10); left > 0; left--) map_piece(left % 2 ? MAP_SHARED : MAP_PRIVATE);
  struct block* blocks = NULL;
  push_new(&blocks, 4096);
  if (is_first) print_state("steady", 0, "");
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  while (poll(&input, 1, 200) == 0) push_new(&blocks, 4096);
  while (wait(NULL) > 0) continue;
  free_all(&blocks);
}
