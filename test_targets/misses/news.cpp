// 20,000 objects from an operator new that is linked in, of which half stay.
#include <new>

#include "test_targets/known_answers/probe.h"

struct Node {
  char bytes[1000];
};

FRAME Node* probe_add_node() { return static_cast<Node*>(KEEP(new Node)); }

int main() {
  EXPECT(probe_add_node, 20000, 20000 * sizeof(Node), 10000 * sizeof(Node));
  for (int round = 0; round < 10000; ++round) {
    probe_add_node();
    delete probe_add_node();
  }
  try {
    KEEP(operator new(TOO_BIG));
  } catch (const std::bad_alloc&) {
    return 0;
  }
  CHECK(!"operator new throws");
}
