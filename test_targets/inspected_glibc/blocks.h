/* Allocates and frees while keeping its own account, outside the heap. */
#ifndef BLOCKS_H
#define BLOCKS_H

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KIB = 1024, MIB = KIB * KIB, MOST_BLOCKS = 1 << 18 };
#define PAGE ((size_t)getpagesize())

static char* blocks[MOST_BLOCKS];
static size_t usable_sizes[MOST_BLOCKS]; /* 0 once the block is freed */
static int block_count;

/* Returns the block's number. */
static int note(void* block) {
  if (!block || block_count == MOST_BLOCKS) abort();
  blocks[block_count] = block;
  usable_sizes[block_count] = malloc_usable_size(block);
  return block_count++;
}

static int take(size_t size) { return note(malloc(size)); }

/* Returns the number of the first. */
static int take_many(int count, size_t size) {
  for (int i = 0; i < count; i++) take(size);
  return block_count - count;
}

static void give_back(int number) {
  free(blocks[number]);
  usable_sizes[number] = 0;
}

static void resize(int number, size_t size) {
  usable_sizes[number] = 0;
  note(realloc(blocks[number], size));
}

static uint32_t random_below(uint32_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (state >> 33) % limit;
}

/* printf would allocate its buffer. */
#define say(...)                                                 \
  do {                                                           \
    char text[80];                                               \
    const int length = snprintf(text, sizeof text, __VA_ARGS__); \
    if (write(STDOUT_FILENO, text, length) != length) abort();   \
  } while (0)

/* Prints SIZE:COUNT for the usable sizes of the blocks in use. */
static void say_sizes(void) {
  static int counts[MIB / 8];
  for (int i = 0; i < block_count; i++) {
    if (usable_sizes[i] < MIB) {
      counts[usable_sizes[i] / 8]++;
    } else {
      say(" %zu:1", usable_sizes[i]);
    }
  }
  for (int i = 1; i < MIB / 8; i++) {
    if (counts[i]) say(" %d:%d", 8 * i, counts[i]);
  }
}

#endif
