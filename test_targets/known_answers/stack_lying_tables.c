// Assembly whose unwind tables are wrong, or missing. The stack may end early, but nothing unreadable may be read.
#include "probe.h"

MALLOC_PROBE(probe_under_assembly)

FRAME void callback(void) {
  probe_under_assembly(2, 76, 1);
  NO_TAIL_CALL();
}

#ifdef __x86_64__
#define SET_FRAME_POINTER "\npush %rbp\nmov %rdi, %rbp\n"
#define CALL_AND_RETURN "\ncall callback\npop %rbp\nret\n"
#define SAVED ".cfi_offset %rbp, -16\n"
#define FRAME_POINTER "6"
#else
#define SET_FRAME_POINTER "\nstp x29, x30, [sp, -16]!\nmov x29, x0\n"
#define CALL_AND_RETURN "\nbl callback\nldp x29, x30, [sp], 16\nret\n"
#define SAVED ".cfi_offset x29, -16\n.cfi_offset x30, -8\n"
#define FRAME_POINTER "29"
#endif
#define CALLER(name, before, tables, after) \
  void name(uintptr_t frame_pointer);       \
  __asm__(".text\n" #name ":\n" before SET_FRAME_POINTER tables CALL_AND_RETURN after)

CALLER(huge_frame, ".cfi_startproc", SAVED ".cfi_def_cfa_offset 0x800000", ".cfi_endproc");
CALLER(wild_frame_pointer, ".cfi_startproc", SAVED ".cfi_def_cfa " FRAME_POINTER ", 16", ".cfi_endproc");
// DW_CFA_def_cfa_expression: DW_OP_breg 8, DW_OP_deref
CALLER(wild_expression, ".cfi_startproc", SAVED ".cfi_escape 0x0f, 3, 0x70 + " FRAME_POINTER ", 8, 0x06",
       ".cfi_endproc");
CALLER(no_tables, "", "", "");

int main(void) {
  EXPECT(probe_under_assembly, 4 * 4 * 2, 4 * 4 * 2 * 76, 4 * 4 * 76);
  uintptr_t values[] = {0, 0x1238, UINTPTR_MAX - 7, (uintptr_t)&values + (64 << 20)};
  for (int i = 0; i < 4; i++) {
    huge_frame(values[i]);
    wild_frame_pointer(values[i]);
    wild_expression(values[i]);
    no_tables(values[i]);
  }
}
