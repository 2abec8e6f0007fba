// What a reader accepts, and so what a writer may write. docs/format.md lists these.
#pragma once

#include <cstdint>

namespace mprofiler::logformat::limits {

constexpr uint32_t kChunkBytes = 64 << 20;    // one chunk, before or after compression
constexpr uint32_t kChunkItems = 1 << 20;     // events or records in one chunk
constexpr uint32_t kTextBytes = 1 << 20;      // one string; the writer cuts longer ones
constexpr uint32_t kRecordItems = 1 << 20;    // strings and sub-records in one record, at any depth
constexpr uint64_t kTableBytes = 1ULL << 30;  // memory for all records of one kind, when loaded together
constexpr uint32_t kStackFrames = 16384;      // frames in one stack, without the one that marks a cut
constexpr uint64_t kReadBlocks = 1 << 30;     // blocks in one reading
constexpr uint64_t kAddressEnd = 1ULL << 57;  // no block reaches past this

}  // namespace mprofiler::logformat::limits
