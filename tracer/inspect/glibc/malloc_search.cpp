#include "tracer/inspect/glibc/malloc_search.h"

#include <fmt/core.h>

#include "logformat/allocators/glibc_releases.h"
#include "logformat/support/error.h"
#include "tracer/arch/arch.h"
#include "tracer/inspect/glibc/malloc_code.h"
#include "tracer/inspect/glibc/thread_locals.h"
#include "tracer/inspect/interface/memory_cache.h"

namespace mprofiler::tracer::glibc {
namespace {

// The function's code only returns the address of a constant. Empty if it is missing, as it can be from a core.
std::string read_version(const InspectedProcess& process, const MappedModule& libc) {
  const AddressSpan function = libc.find_export(process, "gnu_get_libc_version");
  std::string text;
  visit_loaded_addresses(process.read_bytes(function.start, std::min<uint64_t>(function.size(), 32)), function.start,
                         [&](uint64_t /*place*/, uint64_t loaded) { text = process.read_text(loaded, 16); });
  return text.starts_with("2.") && text.find_first_not_of("0123456789.") == std::string::npos ? text : "";
}

// A release that is newer than all known ones is read only if one of their layouts holds its invariants.
std::vector<Layout> layouts_for(const std::string& version) {
  const int minor = allocators::glibc_minor(version);
  std::vector<Layout> layouts;
  for (const Layout& layout : kLayouts) {
    if (minor == 0 || minor > allocators::kNewestGlibcMinor ||
        (minor >= layout.first_minor && minor <= layout.last_minor)) {
      layouts.push_back(layout);
    }
  }
  // Newer parameters can pass for older ones, but not the other way round.
  std::ranges::reverse(layouts);
  return layouts;
}

// Where a module's initialized variables are, if it has changed them.
std::vector<AddressSpan> written_data(const InspectedProcess& process, const MappedModule& module) {
  std::vector<AddressSpan> parts;
  for (const AddressSpan segment : module.writable) {
    for (const MapsLine& line : process.maps()) {
      const AddressSpan common{std::max(line.start, page_floor(segment.start)),
                               std::min(line.end, page_ceil(segment.end))};
      if (line.inode == 0 || common.start >= common.end) continue;
      for (const AddressSpan part : process.written_parts(common)) parts.push_back(part);
    }
  }
  return parts;
}

class VariableSearch {
 public:
  VariableSearch(const InspectedProcess& process, const MappedModule& module)
      : process_(process),
        module_(module),
        memory_(MemoryCache::for_walking(process)),
        data_(written_data(process, module)),
        version_(module.is_program ? "" : read_version(process, module)) {}

  std::optional<FoundMalloc> find() const {
    const std::vector<uint64_t> last_bins = find_last_bins();
    for (const Layout& layout : layouts_for(version_)) {
      for (const uint64_t last_bin : last_bins) {
        const uint64_t address =
            last_bin + sizeof(Arena::Bin) - offsetof(Arena::Fields, bin_map) - Arena::fields_offset(layout);
        const auto arena = Arena::read(memory_, address, layout);
        if (!arena || !is_main_arena(*arena, layout)) continue;
        const uint64_t parameters = find_parameters(*arena, layout);
        if (parameters == 0) continue;
        if (!was_used(*arena, Parameters::read(memory_, parameters, layout).value_or(Parameters()))) return {};
        return FoundMalloc{.identity = {.allocator = "glibc",
                                        .version = version_,
                                        .path = module_.code_mapping.name,
                                        .code = find_malloc_code(process_, module_, address)},
                           .malloc = {.layout = layout,
                                      .main_arena = address,
                                      .parameters = parameters,
                                      .thread_locals = find_thread_locals(memory_, module_, data_)}};
      }
    }
    // The first call of malloc fills the bins in.
    if (last_bins.empty() && unreadable_data() == 0) return {};
    throw Error(refusal());
  }

 private:
  // An empty bin points to just before itself, and an arena's last bin is never used. No bin is ever null.
  std::vector<uint64_t> find_last_bins() const {
    const auto is_empty_bin = [&](uint64_t at) {
      return memory_.get<uint64_t>(at) == at - kBlockOffset && memory_.get<uint64_t>(at + 8) == at - kBlockOffset;
    };
    const auto has_bins_before = [&](uint64_t at) {
      for (size_t bin = 1; bin < Arena::kBins; ++bin) {
        if (memory_.get<uint64_t>(at - bin * sizeof(Arena::Bin)).value_or(1) == 0) return false;
      }
      return true;
    };
    std::vector<uint64_t> found;
    for (const AddressSpan part : data_) {
      for (uint64_t at = part.start; at < part.end; at += 8) {
        if (is_empty_bin(at) && !is_empty_bin(at + sizeof(Arena::Bin)) && has_bins_before(at)) found.push_back(at);
      }
    }
    return found;
  }

  // Where the release is not known, only the whole ring of arenas says where this one starts. Otherwise a break in the
  // ring is left for the reading to report.
  bool is_main_arena(const Arena& arena, const Layout& layout) const {
    constexpr int kMostArenas = 1 << 16;
    uint64_t next = arena.fields.next;
    if (!version_.empty() && allocators::is_known_glibc(version_) && is_place_of_thread_arena(next, layout))
      return true;
    for (int count = 0; count < kMostArenas && is_thread_arena(process_, next, layout); ++count) {
      const auto other = Arena::read(process_, next, layout);
      if (!other) break;
      next = other->fields.next;
    }
    return next == arena.address;
  }

  // 0 unless one place fits best. Before the main arena has grown, other small numbers can hold the invariants too.
  uint64_t find_parameters(const Arena& arena, const Layout& layout) const {
    std::vector<uint64_t> found;
    int most_usual = 0;
    for (const AddressSpan part : data_) {
      for (uint64_t at = part.start; at < part.end; at += 8) {
        const auto parameters = Parameters::read(memory_, at - layout.mapped_bytes_at, layout);
        if (!parameters) continue;
        const MapsLine* heap = find_mapping(process_.maps(), parameters->main_heap_start);
        const bool fits = arena.fields.system_bytes == 0 ? parameters->main_heap_start == 0
                                                         : heap != nullptr && heap->is_writable &&
                                                               !module_.extent.contains(parameters->main_heap_start);
        if (!fits || parameters->usual_values < most_usual) continue;
        if (parameters->usual_values > most_usual) found.clear();
        most_usual = parameters->usual_values;
        found.push_back(at - layout.mapped_bytes_at);
      }
    }
    return found.size() == 1 ? found[0] : 0;
  }

  static bool was_used(const Arena& arena, const Parameters& parameters) {
    return arena.fields.system_bytes != 0 || arena.fields.next != arena.address || parameters.mapped_count != 0;
  }

  // Of a shared library only, since any static program might be in question. 0 if there is none.
  uint64_t unreadable_data() const {
    for (const AddressSpan segment : module_.is_program ? std::vector<AddressSpan>() : module_.writable) {
      for (uint64_t page = page_floor(segment.start); page < segment.end; page += page_size()) {
        const MapsLine* line = find_mapping(process_.maps(), page);
        if (line == nullptr) break;
        if (line->inode != 0 && line->is_writable && !memory_.get<char>(page)) return page;
      }
    }
    return 0;
  }

  std::string refusal() const {
    const std::string name = version_.empty() ? "The glibc in " + module_.code_mapping.name : "glibc " + version_;
    if (!allocators::is_known_glibc(version_)) {
      return fmt::format("{} is not understood: its heap can be read for the releases 2.{} to 2.{}.", name,
                         allocators::kOldestGlibcMinor, allocators::kNewestGlibcMinor);
    }
    if (const uint64_t page = unreadable_data()) {
      return fmt::format("{} has its variables at {:#x}, and the memory there {}.", name, page,
                         process_.why_unreadable(page));
    }
    return name + " is not understood: malloc's variables are damaged, or have a layout that is not known.";
  }

  const InspectedProcess& process_;
  const MappedModule& module_;
  MemoryCache memory_;
  std::vector<AddressSpan> data_;
  std::string version_;
};

const MappedModule* shared_glibc(const InspectedProcess& process) {
  if (const MappedModule* libc = process.modules().glibc(process)) return libc;
  // A core holds no exports, and the file may have been replaced since.
  const MappedModule* found = nullptr;
  for (const MappedModule& module : process.modules().all()) {
    const std::string& path = module.code_mapping.name;
    if (path.find("/libc.so.6") != std::string::npos || path.find("/libc-2.") != std::string::npos) found = &module;
  }
  return found;
}

}  // namespace

std::optional<FoundMalloc> find_malloc(const InspectedProcess& process) {
  const MappedModule* program = process.modules().program();
  const MappedModule* libc = shared_glibc(process);
  // A static program can load the shared library too, to look names up.
  if (program != nullptr && (libc == nullptr || process.modules().loader() == nullptr)) {
    if (auto found = VariableSearch(process, *program).find()) return found;
  }
  return libc != nullptr ? VariableSearch(process, *libc).find() : std::nullopt;
}

}  // namespace mprofiler::tracer::glibc
