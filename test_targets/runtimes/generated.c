// Allocates from two functions that it has generated. With "named" it lists them in its perf map file, and prints the
// file's path.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void* Generated(size_t bytes, void* (*allocate)(size_t));

// push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret
static const unsigned char kCode[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};

void* volatile kept;

int main(int count, char** words) {
  char* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kCode, sizeof kCode);
  memcpy(code + 64, kCode, sizeof kCode);
  kept = ((Generated*)code)(1000001, malloc);
  kept = ((Generated*)(code + 64))(2000001, malloc);
  if (count < 2 || strcmp(words[1], "named") != 0) return 0;

  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  if (map == NULL) return 1;
  fprintf(map, "%p 8 first_generated\n%p 8 JS:*second /srv/app.js:3:14\n", (void*)code, (void*)(code + 64));
  puts(path);
  return fclose(map);
}
