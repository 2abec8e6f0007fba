// Usage: linked_heap BLOCKS SHAPE. Builds a heap in which each block has two pointers, prints "ready", and waits for
// its input to end. One block in a hundred is lost. SHAPE is one of:
//   list    a doubly linked list
//   random  a list in which each block also points to any other, which is the worst for the processor's caches
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct Node {
  struct Node *next, *other;
  char bytes[24];
};

struct Node* g_first;

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const size_t blocks = strtoull(arguments[1], NULL, 10), kept = blocks - blocks / 100;
  const int is_random = strcmp(arguments[2], "random") == 0;
  struct Node** nodes = (struct Node**)malloc(blocks * sizeof(struct Node*));
  for (size_t index = 0; index < blocks; ++index) nodes[index] = calloc(1, sizeof(struct Node));
  uint64_t state = 1;
  for (size_t index = 0; index < blocks; ++index) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    nodes[index]->next = nodes[(index + 1) % kept];
    nodes[index]->other = nodes[(is_random ? state >> 24 : index + kept - 1) % kept];
  }
  g_first = nodes[0];
  free((void*)nodes);
  puts("ready");
  fflush(stdout);
  char byte = 0;
  return read(STDIN_FILENO, &byte, 1) < 0;
}
