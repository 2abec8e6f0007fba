#include "analyzer/replay/event_stream.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kBatchEvents = 8192;
constexpr size_t kBatchesAhead = 8;

}  // namespace

EventStream::EventStream(const logformat::LogReader& log, uint64_t first)
    : thread_([this, &log, first] {
        std::exception_ptr failure;
        try {
          decode(log, first);
        } catch (...) {
          failure = std::current_exception();
        }
        const std::lock_guard lock(mutex_);
        failure_ = failure;
        finished_ = true;
        changed_.notify_all();
      }) {}

EventStream::~EventStream() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void EventStream::decode(const logformat::LogReader& log, uint64_t first) {
  std::vector<Event> batch;
  uint64_t earliest = 0;
  const uint32_t since = log.chunk_with(logformat::kEventChunk, first).header.sequence;
  for (const logformat::ChunkInfo& chunk : log.chunks(logformat::kEventChunk, since)) {
    const auto decoder = log.decode_events(chunk);
    for (uint64_t index = chunk.first, end = index + chunk.header.count; index < end;) {
      const bool skipping = index < first;
      batch.resize(std::min<uint64_t>(kBatchEvents, (skipping ? first : end) - index));
      index += decoder->read(batch);
      if (batch.front().time < earliest) throw logformat::FormatError("the time of the events runs backwards");
      earliest = batch.back().time;
      if (!skipping && !hand_over(batch)) return;
    }
  }
}

bool EventStream::hand_over(std::vector<Event>& batch) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return stopping_ || full_.size() < kBatchesAhead; });
  full_.emplace_back().swap(batch);
  if (!spare_.empty()) {
    batch.swap(spare_.back());
    spare_.pop_back();
  }
  changed_.notify_all();
  return !stopping_;
}

std::span<const Event> EventStream::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return finished_ || !full_.empty(); });
  if (full_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    return {};
  }
  spare_.emplace_back().swap(current_);
  current_.swap(full_.front());
  full_.pop_front();
  // Waking the decoder for every batch would cost two context switches each.
  if (full_.size() <= kBatchesAhead / 2) changed_.notify_all();
  return current_;
}

}  // namespace mprofiler::analyzer
