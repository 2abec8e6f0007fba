// Usage: held_mutex [MILLISECONDS]
// `holder` keeps the global `lock` for a second while `waiter` wants it. After the mark "heap", it keeps a lock in a
// block from open_account for a quarter of that while `teller` wants it.
#include <string.h>

#include "mprofiler.h"
#include "watcher.h"

struct account {
  long balance[4];
  pthread_mutex_t mutex;
};

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned milliseconds = 1000;
static _Atomic pid_t wanted_by;

__attribute__((noinline)) static struct account* open_account(void) {
  struct account* account = malloc(sizeof *account);
  pthread_mutex_init(&account->mutex, NULL);
  return account;
}

__attribute__((noinline)) static void wait_for_lock(pthread_mutex_t* mutex) {
  const char* name = mutex == &lock ? "waiter" : "teller";
  // An array of variable length makes the function keep a frame pointer, which /proc does not show.
  char own_name[strlen(name) + 1];
  name_thread(strcpy(own_name, name));
  await_watcher();
  wanted_by = gettid();
  TIMED(name, pthread_mutex_lock(mutex));
  pthread_mutex_unlock(mutex);
}

static void* contend(void* mutex) {
  wait_for_lock(mutex);
  return NULL;
}

static void hold(pthread_mutex_t* mutex, unsigned duration) {
  pthread_mutex_lock(mutex);
  wanted_by = 0;
  const pthread_t waiter = start_thread(contend, mutex);
  while (wanted_by == 0) sched_yield();
  keep_waiting(wanted_by, duration);
  pthread_mutex_unlock(mutex);
  pthread_join(waiter, NULL);
}

static void* hold_both(void* unused) {
  name_thread("holder");
  hold(&lock, milliseconds);
  // The watcher ends an interval of waits at each mark, but may be late. This keeps the two waits in different ones.
  const pid_t watcher = watcher_of(gettid());
  mprofiler_mark("released");
  await_rounds(watcher);
  mprofiler_mark("heap");
  await_rounds(watcher);
  struct account* account = open_account();
  hold(&account->mutex, milliseconds / 4);
  free(account);
  // The same address, with another site.
  free(malloc(sizeof *account));
  return unused;
}

int main(int count, char** words) {
  if (count > 1) milliseconds = atoi(words[1]);
  pthread_join(start_thread(hold_both, NULL), NULL);
}
