#include "logformat/log/log_writer.h"

#include <unistd.h>

#include <system_error>

#include "logformat/support/background.h"

namespace mprofiler::logformat {
namespace {

constexpr size_t kRecordChunkBytes = 1 << 20;
constexpr size_t kQueuedChunks = 32;
// Each takes some 50 MiB. One thread can feed about this many.
constexpr unsigned kMostMergingThreads = 12;

template <class Header>
std::string header_bytes(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

}  // namespace

LogWriter::LogWriter(Descriptor file, uint32_t first_sequence) : file_(std::move(file)), sequence_(first_sequence) {
  if (file_ && first_sequence == 0) write_bytes(header_bytes(FileHeader()));
  thread_ = std::thread([this] { write_queued_chunks(); });
}

LogWriter::~LogWriter() { close(); }

uint32_t LogWriter::add_entries(uint16_t kind, std::string_view entries, uint32_t count) {
  const std::lock_guard lock(mutex_);
  RecordBuffer& buffer = records_[kind];
  buffer.bytes += entries;
  buffer.count += count;
  if (buffer.bytes.size() >= kRecordChunkBytes) queue_records();
  return std::exchange(buffer.total, buffer.total + count);
}

LogWriter::PendingChunk LogWriter::take_events(EventEncoder& events) {
  return {.header = {.kind = kEventChunk, .count = events.count(), .end_time = events.time()}, .parts = events.take()};
}

LogWriter::StoredChunk LogWriter::compress(const PendingChunk& chunk, Compressor& compressor) {
  StoredChunk stored{chunk.header, compressor.compress(chunk.parts)};
  for (const std::string& part : chunk.parts) stored.header.raw_size += part.size();
  stored.header.stored_size = stored.bytes.size();
  return stored;
}

std::vector<LogWriter::StoredChunk> LogWriter::merge_and_compress(const EventRuns& runs, uint64_t start_time) {
  EventEncoder events;
  events.skip_to(start_time);
  Compressor compressor;
  std::vector<StoredChunk> chunks;
  runs.visit_in_order([&](const Event& event) {
    if (events.full()) chunks.push_back(compress(take_events(events), compressor));
    events.add(event);
  });
  chunks.push_back(compress(take_events(events), compressor));
  return chunks;
}

void LogWriter::queue(PendingChunk chunk) {
  queue_.push_back(std::async(std::launch::deferred, [this, chunk = std::move(chunk)] {
    return std::vector{file_ ? compress(chunk, compressor_) : StoredChunk{chunk.header}};
  }));
}

void LogWriter::queue_records() {
  for (auto& [kind, buffer] : records_) {
    if (buffer.count == 0) continue;
    PendingChunk chunk{.header = {.kind = kind, .count = std::exchange(buffer.count, 0)}};
    chunk.parts.push_back(std::exchange(buffer.bytes, {}));
    queue(std::move(chunk));
  }
  queue_changed_.notify_all();
}

void LogWriter::flush() {
  PendingChunk chunk = take_events(events_);
  flushed_events_ += chunk.header.count;

  std::unique_lock lock(mutex_);
  queue_changed_.wait(lock, [this] { return queue_.size() < kQueuedChunks; });
  queue_records();
  if (chunk.header.count > 0) queue(std::move(chunk));
}

void LogWriter::add_events(EventRuns runs) {
  if (runs.size() == 0) return;
  flush();
  const uint64_t start_time = events_.time();
  events_.skip_to(runs.latest_time());
  flushed_events_ += runs.size();

  static const unsigned most_threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMostMergingThreads);
  std::unique_lock lock(mutex_);
  queue_changed_.wait(lock, [this] { return merging_ < most_threads; });
  ++merging_;
  queue_.push_back(std::async(std::launch::async, [this, start_time, runs = std::move(runs)]() mutable {
    run_in_background();
    // Moved out, since the future would keep the events until its chunks are written.
    std::vector<StoredChunk> chunks = merge_and_compress(EventRuns(std::move(runs)), start_time);
    const std::lock_guard done(mutex_);
    --merging_;
    queue_changed_.notify_all();
    return chunks;
  }));
  queue_changed_.notify_all();
}

void LogWriter::flush_and_wait() {
  flush();
  std::unique_lock lock(mutex_);
  queue_changed_.wait(lock, [this] { return queue_.empty() && !is_writing_; });
}

void LogWriter::close() {
  if (!thread_.joinable()) return;
  flush();
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  queue_changed_.notify_all();
  thread_.join();
}

std::optional<std::string> LogWriter::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void LogWriter::write_queued_chunks() {
  run_in_background();
  for (;;) {
    std::unique_lock lock(mutex_);
    is_writing_ = false;
    queue_changed_.notify_all();
    queue_changed_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    QueuedChunks queued = std::move(queue_.front());
    queue_.pop_front();
    is_writing_ = true;
    lock.unlock();
    for (StoredChunk& chunk : queued.get()) {
      if (file_ && !failure()) write_chunk(chunk);
      if (chunk.header.kind == kEventChunk) written_events_ += chunk.header.count;
    }
  }
}

void LogWriter::write_chunk(StoredChunk& chunk) {
  chunk.header.sequence = sequence_++;
  chunk.header.checksum = chunk_checksum(chunk.header, chunk.bytes);
  write_bytes(header_bytes(chunk.header) + chunk.bytes);
}

void LogWriter::write_bytes(std::string_view bytes) {
  const off_t start = lseek(file_.get(), 0, SEEK_CUR);
  if (write_all(file_.get(), bytes)) {
    bytes_written_ += bytes.size();
    return;
  }
  const std::string reason = std::generic_category().message(errno);
  // Readers would skip the partial chunk anyway; this gives its space back to a full disk.
  [[maybe_unused]] const int ignored = ftruncate(file_.get(), start);
  const std::lock_guard lock(mutex_);
  failure_ = reason;
}

}  // namespace mprofiler::logformat
