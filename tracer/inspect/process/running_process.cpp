#include "tracer/inspect/process/running_process.h"

#include <elf.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "logformat/support/page_size.h"
#include "tracer/os/process_tree.h"
#include "tracer/tracee/tracee.h"

namespace mprofiler::tracer {
namespace {

bool starts_as_zeros(const MapsLine& line) {
  if (line.is_shared) return false;
  // The kernel's own mappings are [vdso], [vvar] and [vsyscall].
  if (line.inode == 0) return !line.name.starts_with("[v");
  return line.name == "/dev/zero" || line.name == "/anon_hugepage (deleted)";
}

}  // namespace

RunningProcess::RunningProcess(pid_t pid) : pid_(pid), living_id_(living_id_of(pid)), memory_(living_id_) {
  if (!memory_) throw denial(living_id_, errno);
  pagemap_ = open_for_reading(proc_path(living_id_, "pagemap"));
  if (!pagemap_) throw denial(living_id_, errno);
  char word_size = 0;
  if (read_at(open_for_reading(proc_path(living_id_, "exe")), EI_CLASS, &word_size, 1) && word_size == ELFCLASS32) {
    throw Error("it is a 32-bit program, and only 64-bit ones can be read");
  }
}

void RunningProcess::refresh() {
  living_id_ = living_id_of(pid_);
  maps_ = read_maps(living_id_);
  states_.clear();
  has_swapped_pages_ = status_number(living_id_, "VmSwap") != 0;
}

void RunningProcess::find_modules() { modules_ = MappedModules(maps_, read_proc(living_id_, "auxv"), *this); }

void RunningProcess::require_image() const {
  // A process that is ending has no mappings any more, although others may still hold its memory.
  const pid_t id = living_id_of(pid_);
  if (!status_number(id, "VmSize")) throw Error("it has ended");
  if (!memory_.is_gone()) return;
  throw Error(fmt::format("it called exec meanwhile, and now runs {}; try again", read_link(proc_path(id, "exe"))));
}

uint64_t RunningProcess::written_bytes() const {
  const std::string status = read_proc(living_id_, "status");
  uint64_t bytes = 0;
  for (const char* key : {"RssAnon", "VmSwap", "HugetlbPages"}) bytes += keyed_number(status, key).value_or(0);
  return bytes;
}

std::optional<uint64_t> RunningProcess::current_word(uint64_t address) const {
  const PageState state = read_page_states(pagemap_, address, 1).front();
  if (address % sizeof(uint64_t) != 0 || (state != PageState::own && state != PageState::shared)) return std::nullopt;
  return memory_.read<uint64_t>(address);
}

PageState RunningProcess::state_at(uint64_t address) const {
  // It stands for 128 GiB. A damaged heap can lead a reader all over a far larger reservation.
  constexpr size_t kMostKept = 1 << 16;
  const uint64_t page = address / page_size();
  if (states_.size() > kMostKept) states_.clear();
  std::vector<PageState>& states = states_[page / kPagesAtOnce];
  if (states.empty()) states = read_page_states(pagemap_, (page - page % kPagesAtOnce) * page_size(), kPagesAtOnce);
  return states[page % kPagesAtOnce];
}

size_t RunningProcess::read_absent(const MapsLine& line, uint64_t address, char* bytes, size_t size) const {
  if (starts_as_zeros(line)) {
    std::memset(bytes, 0, size);
    return size;
  }
  if (line.is_shared || line.inode == 0) return 0;
  if (const Descriptor& file = files_.open(living_id_, line)) {
    const ssize_t count = pread(file.get(), bytes, size, static_cast<off_t>(line.offset + address - line.start));
    if (count <= 0) return 0;
    // The page in which the file ends is filled up with zeros.
    const size_t filled = std::min(size, count + (-(address + count) & (page_size() - 1)));
    std::memset(bytes + count, 0, filled - count);
    return filled;
  }
  // Only the process still has a library that was replaced. Its pages are clean, so the kernel can drop them again.
  const bool is_module = std::ranges::any_of(maps_, [&](const MapsLine& other) {
    return other.is_executable && other.inode == line.inode && other.name == line.name;
  });
  if (!is_module || (line.name.starts_with("/dev/") && !line.name.starts_with("/dev/shm/"))) return 0;
  return ProcessMemory::read_only(living_id_).read_some(address, bytes, size);
}

size_t RunningProcess::read_alike(const MapsLine& line, PageState state, uint64_t address, char* bytes,
                                  size_t size) const {
  if (state == PageState::absent) return read_absent(line, address, bytes, size);
  if (state == PageState::unknown || (state == PageState::swapped && has_swapped_pages_)) return 0;
  // pagemap also calls a page swapped while the kernel moves it. A read waits for that, and the page may be shared.
  if (state == PageState::swapped) state = PageState::shared;
  // process_vm_readv is the faster way, and it refuses a device's memory. But it would make the kernel give the
  // process a copy of its own of each page that it shares since a fork.
  if (state != PageState::shared) {
    const size_t count = ProcessMemory::read_only(living_id_).read_some(address, bytes, size);
    if (count != 0 || state == PageState::file) return count;
  }
  return starts_as_zeros(line) || !line.name.starts_with("/dev/") ? memory_.read_some(address, bytes, size) : 0;
}

size_t RunningProcess::read_some(uint64_t address, void* bytes, size_t size) const {
  if (check_) check_();
  size_t done = 0;
  while (done < size) {
    const uint64_t start = address + done;
    const MapsLine* line = find_mapping(maps_, start);
    if (line == nullptr || !line->is_readable) break;
    const size_t most = std::min(size - done, line->end - start);
    const PageState state = state_at(start);
    size_t length = page_size() - start % page_size();
    while (length < most && state_at(start + length) == state) length += page_size();
    length = std::min(length, most);
    const size_t count = read_alike(*line, state, start, static_cast<char*>(bytes) + done, length);
    done += count;
    if (count < length) break;
  }
  return done;
}

std::vector<AddressSpan> RunningProcess::written_parts(AddressSpan span) const {
  std::vector<AddressSpan> parts;
  auto line = std::ranges::partition_point(maps_, [&](const MapsLine& at) { return at.end <= span.start; });
  for (; line != maps_.end() && line->start < span.end && span.start < span.end; ++line) {
    if (!line->is_readable || line->is_shared) continue;
    const uint64_t start = std::max(line->start, page_floor(span.start));
    const uint64_t end = page_ceil(std::min(line->end, span.end));
    std::vector<PageRange> ranges;
    if (!scan_resident_pages(pagemap_, start, end, ranges)) read_resident_pages(pagemap_, start, end, ranges);
    for (const PageRange& range : ranges) {
      if (parts.empty() || parts.back().end != range.start) parts.push_back({std::max(range.start, span.start), 0});
      parts.back().end = std::min(range.end, span.end);
    }
  }
  return parts;
}

std::optional<ElfFile> RunningProcess::open_file(const MappedModule& module) const {
  if (module.is_vdso) return std::nullopt;
  return ElfFile::open(files_.open(living_id_, module.code_mapping));
}

std::string RunningProcess::why_unreadable(uint64_t address) const {
  const MapsLine* line = find_mapping(maps_, address);
  if (line == nullptr) return "is not mapped";
  if (!line->is_readable) return "is protected against reading";
  const PageState state = state_at(address);
  if (state == PageState::swapped && has_swapped_pages_) return "is swapped out";
  if (state == PageState::absent && line->is_shared) return "is shared, and not resident";
  return "cannot be read";
}

}  // namespace mprofiler::tracer
