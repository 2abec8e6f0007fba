// Usage: shared_semaphore post|wait FILE
// Two unrelated processes share a semaphore in FILE. `poster` makes it, and posts 0.4 s after `sleeper` has come.
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>

#include "watcher.h"

int main(int count, char** words) {
  require(count == 3, "usage");
  const int file = open(words[2], O_RDWR | O_CREAT, 0600);
  require(ftruncate(file, 4096) == 0, words[2]);
  sem_t* semaphores = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  pid_t* sleeper = (pid_t*)&semaphores[2];
  if (strcmp(words[1], "wait") == 0) {
    name_thread("sleeper");
    await_watcher();
    *sleeper = gettid();
    sem_post(&semaphores[0]);
    TIMED("sleeper", sem_wait(&semaphores[1]));
    return 0;
  }
  name_thread("poster");
  sem_init(&semaphores[0], 1, 0);
  sem_init(&semaphores[1], 1, 0);
  report("ready", 0);
  sem_wait(&semaphores[0]);
  keep_waiting(*sleeper, 400);
  sem_post(&semaphores[1]);
}
