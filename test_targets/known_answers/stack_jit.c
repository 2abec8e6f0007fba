// Generated code with no unwind information, and a non-address in the frame pointer, calls back into C.
#include "probe.h"
#include <sys/mman.h>

MALLOC_PROBE(probe_under_jit)

FRAME void callback(void) {
  probe_under_jit(3, 76, 1);
  NO_TAIL_CALL();
}

#ifdef __x86_64__
static const unsigned char code[] = {
    0x55,                    // push %rbp
    0x48, 0x89, 0xf5,        // mov  %rsi, %rbp
    0x56, 0x56,              // push %rsi (twice)
    0xff, 0xd7,              // call *%rdi
    0x48, 0x83, 0xc4, 0x10,  // add  $16, %rsp
    0x5d,                    // pop  %rbp
    0xc3,                    // ret
};
#else
static const uint32_t code[] = {
    0xa9bf7bfd,  // stp x29, x30, [sp, -16]!
    0xaa0103fd,  // mov x29, x1
    0xd63f0000,  // blr x0
    0xa8c17bfd,  // ldp x29, x30, [sp], 16
    0xd65f03c0,  // ret
};
#endif

int main(void) {
  EXPECT(probe_under_jit, 4 * 3, 4 * 3 * 76, 4 * 76);
  size_t page = getpagesize();
  char* memory = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(memory, page, PROT_READ | PROT_WRITE) == 0);
  memcpy(memory, code, sizeof code);
  __builtin___clear_cache(memory, memory + sizeof code);
  CHECK(mprotect(memory, page, PROT_READ | PROT_EXEC) == 0);
  void (*generated)(void (*)(void), uintptr_t) = (void (*)(void (*)(void), uintptr_t))memory;
  uintptr_t scratch[] = {0, 0x1234, UINTPTR_MAX / 3, (uintptr_t)memory + page};
  for (int i = 0; i < 4; i++) generated(callback, scratch[i]);
}
