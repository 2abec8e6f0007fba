#include "tracer/symbols/address_space.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>

#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

// A library loaded from a memory file is open in the target under the name that the loader was given.
constexpr std::string_view kOwnFiles = "/proc/self/";

// The name comes from the target, and opening a FIFO would wait.
Descriptor open_without_waiting(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

// Every 64-bit process has the same vDSO, so ours stands in for the target's.
const Descriptor& own_vdso(uint64_t size) {
  static const Descriptor copy = [size] {
    Descriptor file(memfd_create("vdso", MFD_CLOEXEC));
    write_all(file.get(), {reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR)), size});
    return file;
  }();
  return copy;
}

}  // namespace

const ModuleFile& AddressSpace::open_mapped(const MapsLine& line) {
  if (line.name == "[vdso]") {
    return files_.add(line.name, Descriptor(fcntl(own_vdso(line.end - line.start).get(), F_DUPFD_CLOEXEC, 0)));
  }
  constexpr std::string_view kDeleted = " (deleted)";
  const bool is_deleted = line.name.ends_with(kDeleted);
  const std::string path = line.name.substr(0, line.name.size() - (is_deleted ? kDeleted.size() : 0));
  const pid_t id = living_id_of(pid_);
  // Only the first of these is certain, and it is closed to ordinary users.
  Descriptor file = open_without_waiting(proc_path(id, fmt::format("map_files/{:x}-{:x}", line.start, line.end)));
  if (!file && read_link(proc_path(id, "exe")) == line.name) file = open_without_waiting(proc_path(id, "exe"));
  if (!file && !is_deleted) file = open_without_waiting(proc_path(id, "root") + path);
  if (!file && !is_deleted) file = open_without_waiting(path);
  return files_.add(path, std::move(file));
}

void AddressSpace::add_loaded(const std::vector<AnnouncedModule>& modules, const std::string& program) {
  // It is empty if the process does not let its mappings be read.
  std::optional<std::vector<MapsLine>> maps;
  for (const AnnouncedModule& module : modules) {
    if (add_by_first_mapping(module)) continue;
    if (!maps) maps = read_maps(living_id_of(pid_));
    add_by_maps(*maps, module.name.empty() ? program : module.name, module.bias, module.inside);
  }
}

// Listing all mappings for each new library would take a time that grows with the square of their number.
bool AddressSpace::add_by_first_mapping(const AnnouncedModule& module) {
  const std::string link = fmt::format("map_files/{:x}-{:x}", module.first_start, module.first_end);
  const MapsLine line{.start = module.first_start, .end = module.first_end, .name = read_link(proc_path(pid_, link))};
  if (line.name.empty() || module.name.starts_with(kOwnFiles)) return false;
  const ModuleFile& file = open_mapped(line);
  place(file, module.bias, 0, 0);
  return !file.segments.empty();
}

void AddressSpace::add_by_maps(const std::vector<MapsLine>& maps, const std::string& name, uint64_t bias,
                               uint64_t inside) {
  const MapsLine* line = find_mapping(maps, inside);
  if (line == nullptr) {
    if (name.starts_with('/')) place(files_.add(name, open_without_waiting(name)), bias, 0, 0);
    return;
  }
  uint64_t start = line->start, end = line->end;
  for (const MapsLine& other : maps) {
    if (other.inode != line->inode || other.name != line->name || other.start < bias) continue;
    start = std::min(start, other.start);
    end = std::max(end, other.end);
  }
  Descriptor own = name.starts_with(kOwnFiles)
                       ? open_without_waiting(proc_path(living_id_of(pid_), name.substr(kOwnFiles.size())))
                       : Descriptor();
  const ModuleFile& file = own ? files_.add(line->name, std::move(own)) : open_mapped(*line);
  place(file, bias, start, end);
}

void AddressSpace::add_mapped(const MapsLine& line) {
  const ModuleFile& file = open_mapped(line);
  uint64_t bias = line.start - line.offset;
  // Segments can share a page of the file, so only the flags tell which one a mapping of code is of.
  for (const ElfFile::Segment& segment : file.segments) {
    if (segment.is_code && line.offset < segment.offset + segment.size) {
      bias = line.start - line.offset - (segment.address - segment.offset);
      break;
    }
  }
  place(file, bias, line.start, line.end);
}

void AddressSpace::place(const ModuleFile& file, uint64_t bias, uint64_t start, uint64_t end) {
  if (!file.segments.empty()) {
    start = bias + file.segments.front().address;
    // A loader that was linked for pages of 2 MiB, as RHEL 8's was, has other modules between its code and its data.
    constexpr uint64_t kWideGap = 1 << 20;
    const bool is_loader = file.record.path.find("/ld-") != std::string::npos;
    end = start;
    for (const ElfFile::Segment& segment : file.segments) {
      if (is_loader && bias + segment.address > end + kWideGap) break;
      end = bias + segment.address + segment.size;
    }
  }
  if (start >= end) return;
  for (auto old = by_end_.upper_bound(start); old != by_end_.end() && old->second.start < end;) {
    const LoadedFile& gone = old->second;
    absl::erase_if(frames_, [&](const auto& known) { return known.first >= gone.start && known.first < gone.end; });
    old = by_end_.erase(old);
  }
  ++generation_;
  by_end_[end] = {start, end, bias, &file};
}

const AddressSpace::LoadedFile* AddressSpace::find(uint64_t address) const {
  const auto found = by_end_.upper_bound(address);
  return found != by_end_.end() && found->second.start <= address ? &found->second : nullptr;
}

std::optional<logformat::FrameId> AddressSpace::frame_at(uint64_t address) {
  if (const auto known = frames_.find(address); known != frames_.end()) return known->second;
  const LoadedFile* loaded = find(address);
  if (loaded == nullptr) return std::nullopt;
  return frames_[address] = stacks_.code_frame(*loaded->file, address - loaded->bias);
}

}  // namespace mprofiler::tracer
