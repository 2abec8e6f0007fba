#include "analyzer/layout/archive.h"

#include <zstd.h>

#include <utility>

#include "logformat/log/chunk.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kPieceBytes = 1 << 20, kPiecesAtOnce = 16;

// A piece is framed like a chunk of the log. Its offset and the key are part of what the checksum covers.
logformat::ChunkHeader piece_header(uint32_t key, uint64_t offset, size_t raw_size, std::string_view stored) {
  logformat::ChunkHeader header{.sequence = key,
                                .raw_size = static_cast<uint32_t>(raw_size),
                                .stored_size = static_cast<uint32_t>(stored.size()),
                                .end_time = offset};
  header.checksum = chunk_checksum(header, stored);
  return header;
}

}  // namespace

void Archive::write_behind() {
  if (!buffer_.empty()) full_pieces_.push_back(std::exchange(buffer_, {}));
  if (writing_.valid()) writing_.get();
  if (full_pieces_.empty()) return;
  writing_ = std::async(std::launch::async, [this, pieces = std::exchange(full_pieces_, {})]() mutable {
    for (std::string& piece : pieces) write_piece(std::string(std::move(piece)));
  });
}

uint64_t Archive::flush() {
  write_behind();
  if (writing_.valid()) writing_.get();
  return offset_;
}

void Archive::write_piece(const std::string& raw) {
  // It competes with the replay, so speed counts for more than size.
  constexpr int kLevel = -3;
  std::string stored(ZSTD_compressBound(raw.size()), '\0');
  const size_t size = ZSTD_compress(stored.data(), stored.size(), raw.data(), raw.size(), kLevel);
  if (ZSTD_isError(size) != 0) throw Error("cannot compress the cache");
  stored.resize(size);
  const logformat::ChunkHeader header = piece_header(key_, offset_, raw.size(), stored);
  if (!write_all(file_->get(), {reinterpret_cast<const char*>(&header), sizeof header}) ||
      !write_all(file_->get(), stored)) {
    throw_errno("cannot write the cache");
  }
  offset_ += sizeof header + stored.size();
}

void Archive::read_piece() {
  logformat::ChunkHeader header;
  if (!read_at(*file_, offset_, &header, sizeof header) ||
      std::max(header.raw_size, header.stored_size) > 2 * kPieceBytes) {
    throw Error("the cache is damaged");
  }
  std::string stored(header.stored_size, '\0');
  if (!read_at(*file_, offset_ + sizeof header, stored.data(), stored.size()) ||
      piece_header(key_, offset_, header.raw_size, stored).checksum != header.checksum) {
    throw Error("the cache is damaged, or was made for another trace or build");
  }
  buffer_ = logformat::decompress(stored, header.raw_size);
  used_ = 0;
  offset_ += sizeof header + stored.size();
}

// A value is never split between pieces.
void Archive::pass_bytes(void* bytes, size_t size) {
  if (!is_reading_) {
    if (buffer_.size() + size > kPieceBytes && !buffer_.empty()) {
      full_pieces_.push_back(std::exchange(buffer_, {}));
      if (full_pieces_.size() == kPiecesAtOnce) write_behind();
      buffer_.reserve(kPieceBytes);
    }
    buffer_.append(static_cast<const char*>(bytes), size);
    return;
  }
  if (used_ == buffer_.size()) read_piece();
  if (size > buffer_.size() - used_) throw Error("the cache is damaged");
  used_ += buffer_.copy(static_cast<char*>(bytes), size, used_);
}

void Archive::pass(BlockMap& blocks) {
  if (is_reading_) {
    blocks = BlockMap();
    std::vector<Block> page;
    while (const uint64_t count = pass_count(0)) {
      page.resize(count);
      pass_bytes(page.data(), count * sizeof(Block));
      blocks.restore_page(page);
    }
    return;
  }
  blocks.for_each_page(kAllAddresses, [&](std::span<const Block> page) {
    pass_bytes(const_cast<Block*>(page.data()), pass_count(page.size()) * sizeof(Block));
  });
  pass_count(0);
}

void Archive::pass(RangeSet& set) {
  std::vector<Range> runs = set.runs();
  pass(runs);
  if (!is_reading_) return;
  set = RangeSet();
  for (const Range run : runs) set.add(run);
}

}  // namespace mprofiler::analyzer
