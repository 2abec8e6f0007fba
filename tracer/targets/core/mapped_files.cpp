#include "tracer/targets/core/mapped_files.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "logformat/support/error.h"
#include "logformat/support/page_size.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::tracer {
namespace {

namespace fs = std::filesystem;

// As if `root` were /: no link and no ".." leads out of it. Empty if links form a loop.
fs::path resolve_in_root(const fs::path& root, const fs::path& path) {
  constexpr int kMostLinks = 40;  // as in the kernel
  std::vector<fs::path> ahead;
  const auto put_ahead = [&](const fs::path& parts) {
    const std::vector<fs::path> in_order(parts.begin(), parts.end());
    ahead.insert(ahead.end(), in_order.rbegin(), in_order.rend());
  };
  put_ahead(path);
  fs::path reached;
  for (int links = 0; !ahead.empty();) {
    const fs::path part = std::move(ahead.back());
    ahead.pop_back();
    std::error_code is_no_link;
    if (part.is_absolute() || part == "..") {
      reached = part == ".." ? reached.parent_path() : fs::path();
    } else if (part.empty() || part == ".") {
      continue;
    } else if (const fs::path target = fs::read_symlink(root / reached / part, is_no_link); is_no_link) {
      reached /= part;
    } else {
      if (++links > kMostLinks) return {};
      put_ahead(target);
    }
  }
  return root / reached;
}

// Opening a device can have effects, and opening a pipe can wait for ever.
void open_regular_file(MappedFile& mapped, const std::string& path) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    mapped.failure = "is not a regular file";
    return;
  }
  if (exists) mapped.file = Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  mapped.size = status.st_size;
  if (mapped.file) return;
  mapped.failure = errno == ENOENT ? "is missing" : "cannot be read (" + std::generic_category().message(errno) + ")";
}

// How `found` differs from the file whose first page the core has; empty if it does not.
std::string describe_difference(const ElfFile& expected, const std::optional<ElfFile>& found) {
  if (!found) return "is not an ELF file";
  if (const std::string id = expected.build_id(); !id.empty() && id != found->build_id()) {
    return fmt::format("is another build than the core's, whose build id is {}", id);
  }
  // A file of debugging information alone has the same build id.
  const auto place = [](const ElfFile::Segment& one) { return std::tuple(one.address, one.size, one.offset); };
  const bool is_alike = std::ranges::equal(expected.load_segments(), found->load_segments(), {}, place, place);
  return is_alike ? "" : "has other segments than the file that the process had";
}

// gcore does not say which of the mappings that it leaves out were executable.
std::vector<AddressSpan> find_code(const MappedFile& mapped, const ElfFile& elf) {
  const std::vector<ElfFile::Segment> segments = elf.load_segments();
  std::vector<AddressSpan> code;
  for (const CoreNotes::FileMapping* mapping : mapped.mappings) {
    const auto is_its_code = [&](const ElfFile::Segment& segment) {
      const uint64_t pages = page_ceil(segment.offset % page_size() + segment.size);
      return segment.is_code && mapping->offset == page_floor(segment.offset) && mapping->span.size() <= pages;
    };
    if (std::ranges::any_of(segments, is_its_code)) code.push_back(mapping->span);
  }
  return code;
}

// What the core itself holds of a file.
struct StoredParts {
  std::string first_page;  // empty if it has none
  bool has_any = false, has_all = true, has_code = false;
};

StoredParts find_stored_parts(const CoreFile& core, const MappedFile& mapped) {
  StoredParts stored;
  for (const CoreNotes::FileMapping* mapping : mapped.mappings) {
    const CoreFile::Segment* segment = core.segment_at(mapping->span.start);
    stored.has_any |= segment != nullptr && segment->dumped != 0;
    stored.has_all &= segment != nullptr && segment->dumped == segment->span.size();
    stored.has_code |= segment != nullptr && (segment->flags & PF_X) != 0;
    if (mapping->offset == 0 && stored.first_page.empty()) {
      stored.first_page = core.read_bytes(mapping->span.start, page_size());
    }
  }
  return stored;
}

enum class Finding { fine, unchecked, lacking };

Finding look_up(const CoreFile& core, MappedFile& mapped, const std::string& place) {
  const StoredParts stored = find_stored_parts(core, mapped);
  const auto expected = ElfFile::from_bytes({stored.first_page.begin(), stored.first_page.end()});
  open_regular_file(mapped, place);
  const auto found = ElfFile::open(mapped.file);
  if (expected || found) mapped.code = find_code(mapped, expected ? *expected : *found);
  if (expected && mapped.file) mapped.failure = describe_difference(*expected, found);

  const bool is_data = !expected && !stored.first_page.empty();
  const bool is_module = !is_data && (stored.has_code || !mapped.code.empty());
  // Any other file serves only to tell which of its stored pages were written.
  if (!mapped.failure.empty() || !(is_module || stored.has_any)) mapped.file = Descriptor();
  if (!is_module || stored.has_all) return Finding::fine;
  if (!mapped.file) return Finding::lacking;
  return !core.is_cut() && !expected ? Finding::unchecked : Finding::fine;
}

void check_given_paths(const CorePaths& paths) {
  if (!paths.executable.empty()) {
    MappedFile program;
    open_regular_file(program, paths.executable);
    if (!program.file) throw Error(fmt::format("--executable: {} {}", printable(paths.executable), program.failure));
  }
  std::error_code ignored;
  if (!paths.sysroot.empty() && !fs::is_directory(paths.sysroot, ignored)) {
    throw Error(fmt::format("--sysroot: {} is not a folder", printable(paths.sysroot)));
  }
}

}  // namespace

bool MappedFile::read(uint64_t offset, char* bytes, size_t count) const {
  const size_t within = std::min<uint64_t>(count, size - std::min(size, offset));
  std::memset(bytes + within, 0, count - within);
  return file && (within == 0 || read_at(file, offset, bytes, within));
}

MappedFiles::MappedFiles(const CoreFile& core, const CorePaths& paths) {
  check_given_paths(paths);
  const uint64_t entry = core.notes().auxiliary_value(AT_ENTRY);
  for (const CoreNotes::FileMapping& mapping : core.notes().files) {
    MappedFile& mapped = files_[mapping.path];
    if (mapped.number == 0) mapped.number = files_.size();
    mapped.mappings.push_back(&mapping);
    if (mapping.span.contains(entry)) program_path_ = mapping.path;
  }

  constexpr size_t kMostLibrariesNamed = 4;
  size_t lacking = 0, unchecked = 0;
  for (auto& [path, mapped] : files_) {
    // A file that was deleted has often been put back, as by installing its package again.
    std::string place = path.substr(0, path.size() - (path.ends_with(kDeletedSuffix) ? kDeletedSuffix.size() : 0));
    const std::string named =
        paths.sysroot.empty() ? place : (paths.sysroot / fs::path(place).relative_path()).string();
    if (!paths.sysroot.empty()) place = resolve_in_root(paths.sysroot, place);
    const bool is_program = path == program_path_, is_given = is_program && !paths.executable.empty();

    const Finding finding = look_up(core, mapped, is_given ? paths.executable : place);
    unchecked += finding == Finding::unchecked ? 1 : 0;
    if (finding == Finding::lacking && is_program) {
      problems_.push_back(fmt::format("The executable {} {}. Give the right one with --executable.",
                                      is_given ? paths.executable : named, mapped.failure));
    } else if (finding == Finding::lacking && ++lacking <= kMostLibrariesNamed) {
      problems_.push_back(
          fmt::format("The library {} {}. Give the process's files with --sysroot.", named, mapped.failure));
    }
  }
  if (lacking > kMostLibrariesNamed) {
    problems_.push_back(fmt::format("Of all the process's libraries, {} are missing or wrong.", lacking));
  }
  if (unchecked != 0) {
    notices_.push_back(
        fmt::format("{} could not be checked against the core, as its coredump_filter left out ELF headers",
                    counted(unchecked, "file")));
  }
}

const MappedFile* MappedFiles::find(const std::string& path) const {
  const auto found = files_.find(path);
  return found != files_.end() ? &found->second : nullptr;
}

}  // namespace mprofiler::tracer
