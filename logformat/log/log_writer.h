// Writes a log. Compression and I/O happen on a thread of its own, and runs of events are merged on further ones.
//
// Records may be added from any thread; events and flushes belong to one. Whatever a record or event names must be
// added before it, and then also reaches the file before it, provided that it is of a lower kind. So every prefix
// of the file is a valid log.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "logformat/log/chunk.h"
#include "logformat/log/event_encoder.h"
#include "logformat/log/event_runs.h"
#include "logformat/log/record_codec.h"
#include "logformat/support/file.h"

namespace mprofiler::logformat {

class LogWriter {
 public:
  // With an empty descriptor nothing is written. `first_sequence` above 0 continues a log with that many chunks.
  explicit LogWriter(Descriptor file, uint32_t first_sequence = 0);
  ~LogWriter();

  // Returns the record's index among those of its kind that this writer added.
  template <class Record>
  uint32_t add(const Record& record) {
    std::string message;
    encode_record(record, message);
    std::string entry;
    put_bytes_field(entry, kRecordField, message);
    return add_entries(Record::kKind, entry, 1);
  }

  // The same for many small records, which takes the lock only once.
  template <class Record>
  void add_all(const std::vector<Record>& records) {
    std::string entries, message;
    for (const Record& record : records) {
      message.clear();
      encode_record(record, message);
      put_bytes_field(entries, kRecordField, message);
    }
    add_entries(Record::kKind, entries, records.size());
  }

  void add_event(const Event& event) {
    events_.add(event);
    if (events_.full()) flush();
  }

  // Has them merged, encoded and compressed on another core. Waits while all cores are busy with earlier ones.
  void add_events(EventRuns runs);

  uint64_t event_count() const { return flushed_events_ + events_.count(); }
  uint64_t last_event_time() const { return events_.time(); }

  // Hands everything so far to the writing thread. Waits if that is far behind.
  void flush();
  // Flushes, and waits until all is in the file.
  void flush_and_wait();
  // The same, for the last time.
  void close();

  uint64_t bytes_written() const { return bytes_written_; }
  // A generous guess at the file's size if it were flushed now.
  uint64_t expected_bytes() const { return bytes_written_ + (event_count() - written_events_) * 8; }
  // Why writing stopped. The file then ends with its last whole chunk, and all later data is dropped.
  std::optional<std::string> failure() const;

 private:
  static constexpr uint32_t kRecordField = 1;

  struct PendingChunk {
    ChunkHeader header;
    std::vector<std::string> parts;
  };
  struct StoredChunk {
    ChunkHeader header;  // without its sequence and checksum
    std::string bytes;
  };
  // The work on it either runs already, or is left to the writing thread.
  using QueuedChunks = std::future<std::vector<StoredChunk>>;
  struct RecordBuffer {
    std::string bytes;
    uint32_t count = 0;
    uint32_t total = 0;
  };

  uint32_t add_entries(uint16_t kind, std::string_view entries, uint32_t count);
  static PendingChunk take_events(EventEncoder& events);
  static StoredChunk compress(const PendingChunk& chunk, Compressor& compressor);
  static std::vector<StoredChunk> merge_and_compress(const EventRuns& runs, uint64_t start_time);
  void queue(PendingChunk chunk);
  void queue_records();
  void write_queued_chunks();
  void write_chunk(StoredChunk& chunk);
  void write_bytes(std::string_view bytes);

  Descriptor file_;
  EventEncoder events_;
  uint64_t flushed_events_ = 0;
  uint32_t sequence_;
  Compressor compressor_;  // for the writing thread
  std::atomic<uint64_t> bytes_written_ = 0;
  std::atomic<uint64_t> written_events_ = 0;

  mutable std::mutex mutex_;  // guards the members below
  std::condition_variable queue_changed_;
  std::map<uint16_t, RecordBuffer> records_;
  std::deque<QueuedChunks> queue_;
  unsigned merging_ = 0;  // runs of events
  std::optional<std::string> failure_;
  bool is_writing_ = false;
  bool closing_ = false;

  std::thread thread_;
};

}  // namespace mprofiler::logformat
