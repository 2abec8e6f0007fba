// Names that the whole analyzer shares.
#pragma once

#include <absl/functional/function_ref.h>

#include <cmath>
#include <vector>

#include "logformat/log/event.h"
#include "logformat/support/error.h"
#include "logformat/support/page_size.h"

namespace mprofiler::analyzer {

using absl::FunctionRef;
using logformat::Call;
using logformat::Event;
using logformat::EventKind;
using logformat::FrameId;
using logformat::index_of;
using logformat::Placement;
using logformat::ProcessId;
using logformat::StackId;
using logformat::ThreadId;

// The trace is readable but cannot support the answer that was asked for: exit status 3. Any other Error gives 2.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// realloc's release is followed by its allocation, and until then the block only seems free.
constexpr bool is_within_realloc(const Event& event) {
  return event.call == Call::realloc && event.kind == EventKind::release;
}

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;

constexpr uint64_t minus_or_zero(uint64_t from, uint64_t amount) { return from > amount ? from - amount : 0; }

template <class Item>
void append(std::vector<Item>& all, std::vector<Item> more) {
  if (all.empty()) return all.swap(more);
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

// Rounds to the nearest count that a uint64_t can hold.
inline uint64_t to_count(double value) {
  return value > 0 ? static_cast<uint64_t>(std::nearbyint(value < 1.8e19 ? value : 1.8e19)) : 0;
}

}  // namespace mprofiler::analyzer
