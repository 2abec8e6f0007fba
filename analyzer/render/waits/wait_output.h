// Waits as text and as JSON. `top` limits each list.
#pragma once

#include "analyzer/render/waits/groups.h"

namespace mprofiler::analyzer {

// "waiter spent 1.00 s on `lock` (1 wait), woken by holder".
std::string wait_sentence(const WaitGroup& group, const WaitTrace& waits);

std::string waits_text(const WaitNames& names, size_t top);
std::string waits_json(const WaitNames& names, size_t top);

struct ComparedWaits {
  const WaitNames &before, &after;
  WaitComparison comparison;
};
std::string wait_changes_text(const ComparedWaits& compared, size_t top);
std::string wait_changes_json(const ComparedWaits& compared, size_t top);

}  // namespace mprofiler::analyzer
