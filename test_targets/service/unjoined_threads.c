/* Threads that have ended are never joined, so their stacks stay. Culprit: play_tone. */
#include <pthread.h>
#include <semaphore.h>

#include "../fragmentation/probe.h"

static sem_t played;

static void* play(void* unused) {
  volatile char samples[8192];
  for (size_t at = 0; at < sizeof samples; at += 512) samples[at] = 1;
  sem_post(&played);
  return unused;
}

SITE void play_tone(int joins) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 * KIB);
  if (pthread_create(&thread, &attributes, play, NULL) != 0) abort();
  sem_wait(&played);
  if (joins) pthread_join(thread, NULL);
}

int main(int argc, char** argv) {
  (void)argc;
  for (int i = 0; i < 4000; i++) play_tone(has_flag(argv, "fixed"));
  while (proc_kib("/proc/self/status", "Threads:") > 1) usleep(1000);
  report(argv, 0);
}
