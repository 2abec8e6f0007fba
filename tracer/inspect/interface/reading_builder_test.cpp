#include "tracer/inspect/interface/reading_builder.h"

#include <gmock/gmock.h>

#include "logformat/support/page_size.h"
#include "tracer/inspect/interface/memory_cache.h"

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kFirstPage = 0x1000'0000;

// "offset x count", and "c" for cached blocks.
std::vector<std::string> runs_of(const HeapReading& reading) {
  std::vector<std::string> runs;
  for (const HeapReading::Run& run : reading.runs) {
    const bool is_cached = reading.record.kinds[run.kind].state == logformat::BlockKind::State::cached;
    runs.push_back(std::to_string(run.address - kFirstPage) + 'x' + std::to_string(run.count) + (is_cached ? "c" : ""));
  }
  return runs;
}

ReadingBuilder builder_with_pages(uint64_t count) {
  ReadingBuilder builder(0, true);
  builder.add_region({kFirstPage, kFirstPage + count * kSmallestPage}, {});
  return builder;
}

TEST(ReadingBuilder, ACachedBlockReplacesOneInUse) {
  ReadingBuilder builder = builder_with_pages(1);
  builder.add_blocks(kFirstPage + 640, builder.kind({.usable = 64}), 2);
  builder.add_blocks(kFirstPage + 128, builder.kind({.usable = 64, .state = logformat::BlockKind::State::cached}));
  builder.add_blocks(kFirstPage, builder.kind({.usable = 64}), 10);
  const HeapReading reading = std::move(builder).finish({});
  EXPECT_THAT(runs_of(reading), testing::ElementsAre("0x2", "128x1c", "192x9"));
  EXPECT_THAT(reading.record.problems, testing::IsEmpty());
}

TEST(ReadingBuilder, AnUnreadPageTakesItsBlocksAlong) {
  ReadingBuilder builder = builder_with_pages(3);
  builder.add_blocks(kFirstPage, builder.kind({.usable = 3072}), 4);
  builder.add_unread({kFirstPage + kSmallestPage + 8, kFirstPage + kSmallestPage + 16}, "It is damaged.");
  const HeapReading reading = std::move(builder).finish({});
  EXPECT_THAT(runs_of(reading), testing::ElementsAre("0x1", "9216x1"));
  EXPECT_EQ(reading.regions.size(), 2);
  EXPECT_THAT(reading.record.problems, testing::ElementsAre("It is damaged."));
}

TEST(ReadingBuilder, BlocksThatDoNotFitAreProblems) {
  ReadingBuilder builder = builder_with_pages(1);
  const auto kind = builder.kind({.usable = 64});
  for (const uint64_t offset : {0, 32, 4064}) builder.add_blocks(kFirstPage + offset, kind);
  const HeapReading reading = std::move(builder).finish({});
  EXPECT_THAT(runs_of(reading), testing::ElementsAre("0x1"));
  EXPECT_THAT(reading.record.problems,
              testing::ElementsAre(testing::HasSubstr("overlaps"), testing::HasSubstr("outside")));
}

// Each byte is its page's number, and the third page cannot be read.
class NumberedPages final : public Memory {
  size_t read_some(uint64_t address, void* bytes, size_t size) const override {
    size_t done = 0;
    for (; done < size && (address + done) / kSmallestPage != 2; ++done) {
      static_cast<uint8_t*>(bytes)[done] = (address + done) / kSmallestPage;
    }
    return done;
  }
};

TEST(MemoryCache, ReadsAroundAnUnreadablePage) {
  const NumberedPages pages;
  const MemoryCache cache(pages, 4, 1);
  EXPECT_EQ(cache.get<uint16_t>(kSmallestPage - 1), 0x0100);
  EXPECT_EQ(cache.get<uint16_t>(2 * kSmallestPage - 1), std::nullopt);
  EXPECT_EQ(cache.get<uint16_t>(4 * kSmallestPage - 1), 0x0403);
  EXPECT_EQ(cache.get<uint16_t>(kSmallestPage), 0x0101);
}

}  // namespace
}  // namespace mprofiler::tracer
