#include "logformat/log/log_reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "logformat/log/records.h"
#include "logformat/support/text.h"

namespace mprofiler::logformat {

// Opening a FIFO without O_NONBLOCK would wait for a writer.
LogReader::LogReader(const std::string& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  const std::string name = printable(path);
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) throw_errno("cannot read " + name);

  const FileHeader expected;
  FileHeader header;
  if (!S_ISREG(status.st_mode) || !read_at(file_, 0, &header, sizeof header) ||
      header.frame_magic != expected.frame_magic || header.frame_size != expected.frame_size ||
      header.name != expected.name || header.version == 0) {
    throw FormatError(name + " is not an mprofiler trace");
  }
  if (header.version > kFormatVersion) {
    throw FormatError(fmt::format("{} has format version {}, and this release reads up to version {}; use a newer one",
                                  name, header.version, kFormatVersion));
  }
  intact_bytes_ = sizeof header;
  read_on();
}

void LogReader::read_on() {
  seen_bytes_ = file_size();
  damage_ = index_chunks();
}

uint64_t LogReader::file_size() const {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) throw_errno("cannot read the log");
  return status.st_size;
}

bool LogReader::has_writer() const {
  if (flock(file_.get(), LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(file_.get(), LOCK_UN);
  return false;
}

std::optional<std::string> LogReader::index_chunks() {
  const auto fault = [this](const char* what) { return fmt::format("the log is {} at byte {}", what, intact_bytes_); };
  const ChunkHeader expected;
  std::string stored;
  while (intact_bytes_ < seen_bytes_) {
    ChunkInfo chunk{.offset = intact_bytes_ + sizeof(ChunkHeader)};
    const ChunkHeader& header = chunk.header;
    if (!read_at(file_, intact_bytes_, &chunk.header, sizeof header)) return fault("cut short");
    if (header.frame_magic != expected.frame_magic || header.frame_size != expected.frame_size ||
        header.sequence != chunk_count_ || header.count == 0 || header.count > limits::kChunkItems ||
        std::max(header.raw_size, header.stored_size) > limits::kChunkBytes) {
      return fault("damaged");
    }
    if (chunk.offset + header.stored_size > seen_bytes_) return fault("cut short");
    stored.resize(header.stored_size);
    if (!read_at(file_, chunk.offset, stored.data(), stored.size())) return fault("unreadable");
    if (chunk_checksum(header, stored) != header.checksum) return fault("damaged");

    chunk.first = count(header.kind);
    chunks_[header.kind].push_back(chunk);
    intact_bytes_ = chunk.offset + header.stored_size;
    ++chunk_count_;
  }
  return std::nullopt;
}

std::span<const ChunkInfo> LogReader::chunks(uint16_t kind, uint32_t since) const {
  const auto found = chunks_.find(kind);
  if (found == chunks_.end()) return {};
  const std::vector<ChunkInfo>& all = found->second;
  return {std::ranges::lower_bound(all, since, {}, [](const ChunkInfo& chunk) { return chunk.header.sequence; }),
          all.end()};
}

uint64_t LogReader::count(uint16_t kind) const {
  const auto all = chunks(kind);
  return all.empty() ? 0 : all.back().first + all.back().header.count;
}

const ChunkInfo& LogReader::chunk_with(uint16_t kind, uint64_t index) const {
  if (index >= count(kind)) throw FormatError("the log refers to a record that it does not contain");
  const auto all = chunks(kind);
  return *--std::partition_point(all.begin(), all.end(), [&](const ChunkInfo& chunk) { return chunk.first <= index; });
}

void LogReader::check_table_size(uint64_t bytes) {
  if (bytes > limits::kTableBytes) throw FormatError("the log's records of one kind are over the size limit");
}

std::string LogReader::read_raw(const ChunkInfo& chunk) const {
  std::string stored(chunk.header.stored_size, '\0');
  if (!read_at(file_, chunk.offset, stored.data(), stored.size()) ||
      chunk_checksum(chunk.header, stored) != chunk.header.checksum) {
    throw FormatError("the log changed while it was being read");
  }
  return decompress(stored, chunk.header.raw_size);
}

std::unique_ptr<EventDecoder> LogReader::decode_events(const ChunkInfo& chunk) const {
  const EventBounds bounds{.threads = count(Thread::kKind),
                           .stacks = count(StackNode::kKind),
                           .labels = count(Label::kKind),
                           .marks = count(Mark::kKind),
                           .residencies = count(Residency::kKind)};
  return std::make_unique<EventDecoder>(read_raw(chunk), chunk.header.count, bounds);
}

void LogReader::for_each_message(const ChunkInfo& chunk, const std::function<void(std::string_view)>& visit) const {
  const std::string raw = read_raw(chunk);
  std::string_view rest = raw;
  for (uint32_t index = 0; index < chunk.header.count; ++index) {
    if (rest.empty()) throw FormatError("a chunk has fewer records than its header states");
    visit(take_field(rest).bytes);
  }
}

}  // namespace mprofiler::logformat
