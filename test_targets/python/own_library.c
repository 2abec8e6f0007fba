// A user's own extension, for calls_c.py.
#include <stdlib.h>

void* table;

void make_table(int bytes) { table = malloc(bytes); }
