// Each task gets a std::thread, which is kept in a list and joined only at the end. Culprit: run_task.
#include <array>
#include <thread>
#include <vector>

#include "../fragmentation/probe.h"

static void task() {
  std::array<volatile char, 32 * KIB> scratch;
  for (volatile char& byte : scratch) byte = 1;
}

SITE void run_task(std::vector<std::thread>& tasks) { tasks.emplace_back(task); }

int main(int /*argc*/, char** argv) {
  std::vector<std::thread> tasks;
  for (int count = 0; count < 1500; ++count) {
    run_task(tasks);
    if (has_flag(argv, "fixed") != 0) tasks.back().join();
    while (proc_kib("/proc/self/status", "Threads:") > 1) std::this_thread::yield();
  }
  report(argv, 0);
  std::erase_if(tasks, [](const std::thread& thread) { return !thread.joinable(); });
  for (std::thread& thread : tasks) thread.join();
}
