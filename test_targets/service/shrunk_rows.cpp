// Rows are read into zeroed room for the longest, which gets a mapping, and then cut to size. Culprit: Row::read.
#include <algorithm>
#include <vector>

#include "../fragmentation/probe.h"

struct Row {
  [[gnu::noinline]] void read(size_t room, size_t columns) {
    cells = static_cast<int*>(calloc(room, sizeof(int)));
    std::fill_n(cells, columns, 7);
    if (room > columns) cells = static_cast<int*>(reallocarray(cells, columns, sizeof(int)));
  }

  int* cells = nullptr;
};

int main(int /*argc*/, char** argv) {
  std::vector<Row> rows(12'000);
  size_t columns = 0;
  for (Row& row : rows) {
    columns = 20 + (columns * 31 + 7) % 300;
    row.read(has_flag(argv, "fixed") != 0 ? columns : 100'000, columns);
  }
  report(argv, 0);
}
