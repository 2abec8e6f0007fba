// Is preloaded into the programs of the tarball, and leaves them the environment that the user gave.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hidden.h"

// The host's converters for UTF-16 and the like belong to its glibc. iconv reads GCONV_PATH only at its first call.
static void choose_bundled_converters(void) {
  Dl_info self;
  char* setting = NULL;
  if (!dladdr((void*)choose_bundled_converters, &self)) return;
  const int folder_length = (int)(strrchr(self.dli_fname, '/') - self.dli_fname);
  if (asprintf(&setting, "GCONV_PATH=%.*s/gconv", folder_length, self.dli_fname) < 0) return;
  char** given = environ;
  environ = (char*[]){setting, NULL};
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter != (iconv_t)-1) iconv_close(converter);
  environ = given;
  free(setting);
}

__attribute__((constructor)) static void settle(void) {
  const size_t length = strlen(HIDING_PREFIX);
  for (char** variable = environ; *variable != NULL; variable++) {
    if (strncmp(*variable, HIDING_PREFIX, length) == 0) *variable += length;
  }
  choose_bundled_converters();
}
