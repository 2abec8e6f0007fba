// A small header takes each packet just past a size class. Culprit: queue_packet.
#include <deque>
#include <string>

#include "../fragmentation/probe.h"

SITE void queue_packet(std::deque<std::string>& queue, size_t size) { queue.emplace_back(size, 'p'); }

// Where tcmalloc's heap happens to cross a 2 GiB line, it takes a second table of 2 MiB. The saving must dwarf that.
int main(int /*argc*/, char** argv) {
  std::deque<std::string> queue;
  for (int count = 0; count < 150'000; ++count) queue_packet(queue, has_flag(argv, "fixed") != 0 ? 2047 : 2052);
  report(argv, 0);
}
