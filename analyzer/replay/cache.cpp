#include "analyzer/replay/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace mprofiler::analyzer {
namespace {

std::string cache_path_for(const Trace& trace) { return trace.location().log_path + ".cache"; }

// Of the log's content, and of the identity of the log and of this program. A cache that arrives with a trace from
// elsewhere is therefore never believed.
uint32_t cache_key(const Trace& trace) {
  std::string facts;
  const auto add = [&](uint64_t fact) { facts.append(reinterpret_cast<const char*>(&fact), sizeof fact); };
  for (const char* path : {trace.location().log_path.c_str(), "/proc/self/exe"}) {
    struct stat status {};
    if (stat(path, &status) != 0) continue;
    add(status.st_ino);
    add(status.st_size);
    add(status.st_mtim.tv_sec);
    add(status.st_mtim.tv_nsec);
  }
  add(trace.log().intact_bytes());
  for (const logformat::ChunkInfo& chunk : trace.log().chunks(logformat::kEventChunk)) add(chunk.header.checksum);
  return logformat::chunk_checksum({}, facts);
}

}  // namespace

std::unique_ptr<Cache> Cache::open(const Trace& trace) {
  auto cache = std::make_unique<Cache>();
  cache->trace_ = &trace;
  cache->key_ = cache_key(trace);
  cache->path_ = cache_path_for(trace);
  cache->file_ = Descriptor(::open(cache->path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  struct stat status {};
  // The file ends with the offset of its index.
  uint64_t index_offset = 0;
  if (fstat(cache->file_.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      !read_at(cache->file_, minus_or_zero(status.st_size, sizeof index_offset), &index_offset, sizeof index_offset)) {
    return nullptr;
  }
  try {
    Archive archive(Archive::Mode::read, cache->file_, cache->key_, index_offset);
    uint64_t claimed_offset = 0;
    archive(claimed_offset);
    if (claimed_offset != ~index_offset) return nullptr;
    archive(cache->overview_, cache->checkpoints_);
  } catch (const Error&) {
    return nullptr;
  }
  return cache;
}

const Checkpoint* Cache::last_before(ProcessId process, uint64_t position) const {
  const Checkpoint* last = nullptr;
  for (const Checkpoint& checkpoint : checkpoints_) {
    if (checkpoint.process == process && checkpoint.position <= position) last = &checkpoint;
  }
  return last;
}

std::unique_ptr<ReplayedProcess> Cache::load(const Checkpoint& checkpoint) const {
  auto replayed = std::make_unique<ReplayedProcess>(*trace_, checkpoint.process);
  try {
    Archive(Archive::Mode::read, file_, key_, checkpoint.offset)(*replayed);
  } catch (const Error&) {
    if (!path_.empty()) unlink(path_.c_str());
    return nullptr;
  }
  SampleStore samples(*trace_);
  replayed->reload_samples(samples);
  return replayed;
}

CacheWriter::CacheWriter(const Trace& trace, uint64_t spacing, bool keep)
    : spacing_(spacing), last_saved_(trace.processes().size()) {
  cache_->trace_ = &trace;
  cache_->key_ = cache_key(trace);
  if (keep) open_draft();
  if (!cache_->file_) {
    const char* folder = std::getenv("TMPDIR");
    cache_->file_ = Descriptor(open(folder == nullptr ? "/tmp" : folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600));
  }
  if (cache_->file_) archive_ = std::make_unique<Archive>(Archive::Mode::write, cache_->file_, cache_->key_);
}

CacheWriter::~CacheWriter() { give_up(); }

void CacheWriter::open_draft() {
  const std::string path = cache_path_for(*cache_->trace_), draft = path + ".draft";
  // A run that was killed leaves its draft; one that is still at work holds the lock.
  if (const Descriptor old(open(draft.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW)); old) {
    if (flock(old.get(), LOCK_EX | LOCK_NB) == 0) unlink(draft.c_str());
  }
  Descriptor file(open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || flock(file.get(), LOCK_EX | LOCK_NB) != 0) return;
  cache_->file_ = std::move(file);
  cache_->path_ = path;
  draft_path_ = draft;
}

void CacheWriter::give_up() {
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
  draft_path_.clear();
  archive_.reset();
}

uint64_t CacheWriter::spacing_for(uint64_t blocks) const {
  // A file that stays should not be much larger than the log.
  constexpr uint64_t kEventsPerKeptBlock = 24;
  if (!draft_path_.empty()) return std::max(spacing_, kEventsPerKeptBlock * blocks);
  // Saving a block costs about half as much as replaying an event, and each moment then takes a replay of half the
  // spacing. With two moments, as in a summary, the sum is least at this root. Loading a block costs more still.
  constexpr uint64_t kMostTemporary = 64, kEventsPerTemporaryBlock = 4;
  const uint64_t events = cache_->trace_->event_count();
  const uint64_t cheapest = to_count(std::sqrt(static_cast<double>(events) * static_cast<double>(blocks) / 2));
  return std::max({cheapest, events / kMostTemporary, kEventsPerTemporaryBlock * blocks});
}

void CacheWriter::on_event(const Step& step) {
  const ReplayedProcess& replayed = step.process;
  const uint64_t since = replayed.own_events() - last_saved_[index_of(replayed.id())];
  const uint64_t blocks = replayed.live().entry_count();
  // Most commands look at the exit, so a checkpoint just before it pays if it costs less than the events since the
  // last.
  constexpr uint64_t kEventsPerBlockAtEnd = 6;
  const bool is_near_end = replayed.trace().event_count() - step.index <= spacing_ / 100;
  const bool is_due =
      is_near_end ? since >= std::max(spacing_ / 10, kEventsPerBlockAtEnd * blocks) : since >= spacing_for(blocks);
  if (is_due && comes_from_target(step.event.kind)) save(step);
}

void CacheWriter::save(const Step& step) {
  last_saved_[index_of(step.process.id())] = step.process.own_events();
  if (!archive_) return;
  try {
    cache_->checkpoints_.push_back({step.process.id(), step.index + 1, archive_->flush()});
    (*archive_)(step.process);
    archive_->write_behind();
  } catch (const Error&) {
    give_up();
  }
}

std::unique_ptr<Cache> CacheWriter::commit(const Overview& overview) {
  if (!archive_) return nullptr;
  cache_->overview_ = overview;
  uint64_t index_offset = 0;
  try {
    index_offset = archive_->flush();
    (*archive_)(~index_offset, overview, cache_->checkpoints_);
    archive_->flush();
  } catch (const Error&) {
    return nullptr;
  }
  archive_.reset();
  if (!draft_path_.empty() &&
      write_all(cache_->file_.get(), {reinterpret_cast<const char*>(&index_offset), sizeof index_offset}) &&
      rename(draft_path_.c_str(), cache_->path_.c_str()) == 0) {
    draft_path_.clear();
  }
  return std::move(cache_);
}

}  // namespace mprofiler::analyzer
