/* Preloaded into mprofiler. With MISHAP="N SIGNAL PID" it sends that signal to that process, or to mprofiler itself if
 * PID is 0, just before the Nth ptrace request. It says so on standard error. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

long ptrace(int request, pid_t tid, void* address, void* data) {
  static long requests;
  char* rest = getenv("MISHAP");
  if (rest != NULL && ++requests == strtol(rest, &rest, 10)) {
    const int signal = (int)strtol(rest, &rest, 10);
    const pid_t pid = (pid_t)strtol(rest, &rest, 10);
    dprintf(STDERR_FILENO, "mishap\n");
    kill(pid != 0 ? pid : getpid(), signal);
  }
  long (*real)(int, pid_t, void*, void*);
  *(void**)&real = dlsym(RTLD_NEXT, "ptrace");
  return real(request, tid, address, data);
}
