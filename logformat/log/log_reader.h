// Reads a log. Opening checks every chunk's checksum and keeps the intact prefix, so a cut or altered file, or one
// that is still being written, reads as a shorter one. Content that passes its checksum and still breaks the format
// throws FormatError. The const methods may be called from several threads.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "logformat/log/chunk.h"
#include "logformat/log/event_decoder.h"
#include "logformat/log/record_codec.h"
#include "logformat/support/file.h"

namespace mprofiler::logformat {

struct ChunkInfo {
  ChunkHeader header;
  uint64_t offset = 0;  // of the stored bytes
  uint64_t first = 0;   // the index of its first event or record
};

class LogReader {
 public:
  // Throws Error if the file cannot be read, is no log, or has a newer format version.
  explicit LogReader(const std::string& path);

  // Takes in the chunks that were written since. Earlier results of chunks() and chunk_with() become invalid.
  void read_on();
  // Whether the file's size has changed since it was last read.
  bool has_grown() const { return file_size() != seen_bytes_; }
  // Whether a writer holds the file's lock, as mprofiler does while it records.
  bool has_writer() const;

  // Why the file was not read to its end.
  const std::optional<std::string>& damage() const { return damage_; }
  uint64_t intact_bytes() const { return intact_bytes_; }
  uint32_t chunk_count() const { return chunk_count_; }

  // Here and below, `since` is an earlier chunk_count(), and leaves out the chunks that it counted.
  std::span<const ChunkInfo> chunks(uint16_t kind, uint32_t since = 0) const;
  uint64_t count(uint16_t kind) const;

  std::unique_ptr<EventDecoder> decode_events(const ChunkInfo& chunk) const;

  // Streams the records of one kind, in bounded memory. The indexes inside records are not checked.
  template <class Record, class Visit>
  void for_each(const Visit& visit, uint32_t since = 0) const {
    for (const ChunkInfo& chunk : chunks(Record::kKind, since)) {
      for_each_message(chunk, [&](std::string_view message) {
        Record record;
        DecodeCost cost;
        decode_record(message, record, cost);
        visit(std::move(record));
      });
    }
  }

  // The records of some chunks of their kind, within limits::kTableBytes.
  template <class Record>
  std::vector<Record> load(std::span<const ChunkInfo> from) const {
    std::vector<Record> records;
    uint64_t bytes = 0;
    for (const ChunkInfo& chunk : from) check_table_size(bytes += chunk.header.count * sizeof(Record));
    for (const ChunkInfo& chunk : from) {
      for_each_message(chunk, [&](std::string_view message) {
        DecodeCost cost;
        decode_record(message, records.emplace_back(), cost);
        check_table_size(bytes += cost.bytes);
      });
    }
    return records;
  }

  template <class Record>
  std::vector<Record> load(uint32_t since = 0) const {
    return load<Record>(chunks(Record::kKind, since));
  }

  // The chunk that holds the event or record `index`, which must be below count(kind).
  const ChunkInfo& chunk_with(uint16_t kind, uint64_t index) const;

 private:
  static void check_table_size(uint64_t bytes);
  uint64_t file_size() const;
  std::optional<std::string> index_chunks();
  std::string read_raw(const ChunkInfo& chunk) const;
  void for_each_message(const ChunkInfo& chunk, const std::function<void(std::string_view)>& visit) const;

  Descriptor file_;
  std::map<uint16_t, std::vector<ChunkInfo>> chunks_;
  std::optional<std::string> damage_;
  uint64_t intact_bytes_ = 0, seen_bytes_ = 0;
  uint32_t chunk_count_ = 0;
};

// Records by index, for kinds too large to load whole. It keeps one chunk, so ascending indexes are cheap.
template <class Record>
class RecordCursor {
 public:
  explicit RecordCursor(const LogReader& log) : log_(&log) {}

  // `index` must be below the count of the kind. The result is valid until the next call.
  const Record& at(uint64_t index) {
    if (index - first_ >= records_.size()) {
      const ChunkInfo& chunk = log_->chunk_with(Record::kKind, index);
      records_ = log_->load<Record>({&chunk, 1});
      first_ = chunk.first;
    }
    return records_[index - first_];
  }

 private:
  const LogReader* log_;
  std::vector<Record> records_;
  uint64_t first_ = 0;
};

}  // namespace mprofiler::logformat
