#include "analyzer/whatif/worker/system.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace mprofiler::analyzer::whatif {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;

template <size_t Size>
void read_text(int file, char (&text)[Size]) {
  const ssize_t length = pread(file, text, Size - 1, 0);
  text[length > 0 ? length : 0] = 0;
}

uint64_t kibibytes_after(const char* text, const char* key) {
  const char* found = strstr(text, key);
  return found == nullptr ? 0 : strtoull(found + strlen(key), nullptr, 10) * 1024;
}

}  // namespace

void end_replay(Exchange& exchange, Ending ending) {
  exchange.ending = ending;
  _exit(0);
}

void* map_uncounted(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

uint64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

void sleep_until(uint64_t monotonic_time) {
  const timespec time{static_cast<time_t>(monotonic_time / kSecond), static_cast<long>(monotonic_time % kSecond)};
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr) == EINTR) {
  }
}

RssGauge::RssGauge() : statm_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {}

uint64_t RssGauge::quick() const {
  char text[160];
  read_text(statm_, text);
  char* next = text;
  strtoull(next, &next, 10);
  const uint64_t resident = strtoull(next, &next, 10);
  const uint64_t shared = strtoull(next, &next, 10);
  return resident > shared ? (resident - shared) * getpagesize() : 0;
}

RssGauge::Exact RssGauge::exact() const {
  const int file = open("/proc/self/smaps_rollup", O_RDONLY | O_CLOEXEC);
  if (file < 0) return {quick(), 0};
  char text[2048];
  read_text(file, text);
  close(file);
  return {kibibytes_after(text, "Anonymous:"), kibibytes_after(text, "LazyFree:")};
}

}  // namespace mprofiler::analyzer::whatif
