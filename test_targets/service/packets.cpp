// A small header takes each packet just past a size class. Culprit: queue_packet.
#include <deque>
#include <string>

#include "../fragmentation/probe.h"

SITE void queue_packet(std::deque<std::string>& queue, size_t size) { queue.emplace_back(size, 'p'); }

int main(int /*argc*/, char** argv) {
  std::deque<std::string> queue;
  for (int count = 0; count < 60'000; ++count) queue_packet(queue, has_flag(argv, "fixed") != 0 ? 2047 : 2052);
  report(argv, 0);
}
