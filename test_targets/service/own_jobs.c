/* Each detached thread unmaps the job that holds its own id, perhaps before pthread_create has returned. */
#include <pthread.h>
#include <sys/mman.h>

#include "../fragmentation/probe.h"

enum { STARTERS = 4, JOBS = 1500 };

static void* finish(void* job) {
  munmap(job, sizeof(pthread_t));
  return NULL;
}

static void* start_jobs(void* unused) {
  pthread_attr_t detached;
  pthread_attr_init(&detached);
  pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
  for (int count = 0; count < JOBS; count++) {
    void* job = mmap(NULL, sizeof(pthread_t), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t* id = job;
    while (pthread_create(id, &detached, finish, job) != 0) usleep(1000);
  }
  return unused;
}

int main(void) {
  pthread_t starters[STARTERS];
  for (int index = 0; index < STARTERS; index++) pthread_create(&starters[index], NULL, start_jobs, NULL);
  for (int index = 0; index < STARTERS; index++) pthread_join(starters[index], NULL);
}
