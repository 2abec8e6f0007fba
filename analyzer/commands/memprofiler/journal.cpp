#include "analyzer/commands/memprofiler/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <boost/range/irange.hpp>
#include <cstddef>
#include <cstdlib>

namespace mprofiler::analyzer {
namespace {

// Most blocks are released while their allocation is still in the tail, which saves a system call.
constexpr size_t kJournalPage = 512, kJournalTail = 256 * kJournalPage;

}  // namespace

void JournalEntry::apply_to(BrkHeap& heap, uint64_t brk_base) const {
  if (operation == Operation::brk) return heap.move_break(minus_or_zero(end, brk_base));
  if (!in_brk_heap) return;
  if (operation == Operation::free) return heap.release(start - brk_base);
  heap.allocate({start - brk_base, end - brk_base});
}

Journal::Journal(const std::string& folder) : folder_(folder) {
  std::string path = folder + "/.journal-XXXXXX";
  file_ = Descriptor(mkostemp(path.data(), O_CLOEXEC));
  if (!file_) throw_errno("cannot write into " + folder + "; choose another folder with --output-dir");
  unlink(path.c_str());
}

void Journal::write_at(uint64_t offset, const void* bytes, size_t size) {
  for (std::string_view rest(static_cast<const char*>(bytes), size); !rest.empty();) {
    const ssize_t written = pwrite(file_.get(), rest.data(), rest.size(), offset + size - rest.size());
    if (written <= 0) throw_errno("cannot write a temporary file in " + folder_);
    rest.remove_prefix(written);
  }
}

void Journal::append(const JournalEntry& entry) {
  if (tail_.size() == kJournalTail) {
    write_at(on_disk_ * sizeof entry, tail_.data(), tail_.size() * sizeof entry);
    on_disk_ += tail_.size();
    tail_.clear();
  }
  tail_.push_back(entry);
}

void Journal::set_other_time(uint64_t index, uint64_t time) {
  if (index >= on_disk_) {
    tail_[index - on_disk_].other_time = time;
  } else {
    write_at(index * sizeof(JournalEntry) + offsetof(JournalEntry, other_time), &time, sizeof time);
  }
}

JournalEntry Journal::at(uint64_t index) const {
  if (index >= on_disk_) return tail_[index - on_disk_];
  if (index - page_first_ >= page_.size()) {
    page_.resize(kJournalPage);
    page_first_ = index - index % kJournalPage;
    if (!read_at(file_, page_first_ * sizeof(JournalEntry), page_.data(), kJournalPage * sizeof(JournalEntry))) {
      throw_errno("cannot read a temporary file in " + folder_);
    }
  }
  return page_[index - page_first_];
}

uint64_t Journal::count_before(uint64_t time) const {
  const auto indexes = boost::irange(size());
  const auto is_earlier = [&](uint64_t index) { return at(index).time < time; };
  return std::partition_point(indexes.begin(), indexes.end(), is_earlier) - indexes.begin();
}

}  // namespace mprofiler::analyzer
