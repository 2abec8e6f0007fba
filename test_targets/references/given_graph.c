// Builds the graph that a file describes, prints the usable size of each block, and waits for its input to end.
//
//   BLOCKS, then a size for each
//   then any number of: FROM WORD TO OFFSET    a negative FROM is a variable; a negative TO frees the block FROM
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kWords = 8 };
char *g_root1[kWords], *g_root2[kWords], *g_root3[kWords], *g_root4[kWords], *g_root5[kWords];

static int read_number(FILE* file, long* number) {
  char word[32];
  if (fscanf(file, "%31s", word) != 1) return 0;
  *number = strtol(word, NULL, 10);
  return 1;
}

__attribute__((noinline)) static void build(FILE* file) {
  char** const roots[] = {g_root1, g_root2, g_root3, g_root4, g_root5};
  long count = 0, size = 0, from = 0, word = 0, to = 0, offset = 0;
  read_number(file, &count);
  char** blocks = mmap(NULL, count * sizeof(char*), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long index = 0; index < count && read_number(file, &size); ++index) {
    blocks[index] = malloc(size);
    memset(blocks[index], 0, malloc_usable_size(blocks[index]));
    printf("%zu ", malloc_usable_size(blocks[index]));
  }
  while (read_number(file, &from) && read_number(file, &word) && read_number(file, &to) && read_number(file, &offset)) {
    if (to < 0) {
      free(blocks[from]);
    } else {
      (from < 0 ? roots[-from - 1] : (char**)blocks[from])[word] = blocks[to] + offset;
    }
  }
  munmap((void*)blocks, count * sizeof(char*));
}

// The frames of the calls that follow must not show what build() left on the stack.
__attribute__((noinline)) static void wipe_stack(void) {
  char bytes[1 << 16];
  explicit_bzero(bytes, sizeof bytes);
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  // A pointer to the end of a buffer on the heap can also be one to the next block.
  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  FILE* file = fopen(arguments[1], "r");
  build(file);
  fclose(file);
  puts("\nready");
  fflush(stdout);
  wipe_stack();
  char byte = 0;
  return read(STDIN_FILENO, &byte, 1) < 0;
}
