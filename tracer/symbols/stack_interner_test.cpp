#include "tracer/symbols/stack_interner.h"

#include <gtest/gtest.h>

#include <random>

#include "tracer/symbols/symbolizer.h"

namespace mprofiler::tracer {
namespace {

using logformat::FrameId;
using logformat::StackId;

TEST(StackInterner, GivesEachStackOneIdHoweverItIsBuilt) {
  logformat::LogWriter log{Descriptor()};
  Symbolizer symbolizer(log, {}, false, nullptr);
  StackInterner interner(log, symbolizer);
  std::map<std::vector<FrameId>, StackId> ids;
  std::set<StackId> distinct;
  std::mt19937 random(11);
  StackPath path;
  std::vector<FrameId> frames;
  for (int round = 0; round < 5000; ++round) {
    const size_t kept = random() % (frames.size() + 1), added = random() % 5;
    frames.resize(kept);
    for (size_t index = 0; index < added; ++index) {
      frames.push_back(random() % 8 == 0 ? StackPath::kLeftOut : static_cast<FrameId>(random() % 4));
    }
    path.replace_inner(kept, added, [&](size_t index) { return frames[kept + index]; });
    std::vector<FrameId> stack = frames;
    std::erase(stack, StackPath::kLeftOut);

    StackId id = StackId::none;
    if (random() % 2 == 0) {
      id = interner.id_of(path);
    } else {
      for (const FrameId frame : stack) id = interner.push(id, frame);
    }
    ASSERT_EQ(ids.try_emplace(stack, id).first->second, id);
    distinct.insert(id);
  }
  EXPECT_EQ(distinct.size(), ids.size());
}

}  // namespace
}  // namespace mprofiler::tracer
