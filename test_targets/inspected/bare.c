/* A program without a C library, and so without an allocator. It writes to a page, and sleeps. */
static volatile char written;

void _start(void) {  // NOLINT(bugprone-reserved-identifier): the entry point
  written = 1;
  for (;;) {
#ifdef __x86_64__
    long pause_call = 34;
    __asm__ volatile("syscall" : "+a"(pause_call) : : "rcx", "r11");
#else
    long pause_call = 29;
    __asm__ volatile("int $0x80" : "+a"(pause_call));
#endif
  }
}
