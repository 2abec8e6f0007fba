// Runs Python from its shared library: one that it is linked to or, with LOADS defined, the one of that path.
#include <dlfcn.h>

int Py_BytesMain(int count, char** words);

int main(int count, char** words) {
#ifdef LOADS
  return ((int (*)(int, char**))dlsym(dlopen(LOADS, RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain"))(count, words);
#else
  return Py_BytesMain(count, words);
#endif
}
