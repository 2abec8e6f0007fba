#include "logformat/support/page_size.h"

#include <unistd.h>

namespace mprofiler {

uint64_t page_size_in_use = getpagesize();

uint64_t page_size_of_this_machine() { return getpagesize(); }

void use_page_size(uint64_t bytes) {
  // `serve` opens the same trace anew while other threads use it.
  if (bytes != page_size_in_use) page_size_in_use = bytes;
}

}  // namespace mprofiler
