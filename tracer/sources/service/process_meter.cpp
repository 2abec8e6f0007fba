#include "tracer/sources/service/process_meter.h"

#include <algorithm>

#include "logformat/ring/attach_entry.h"
#include "logformat/support/page_size.h"
#include "tracer/inspect/process/mapped_file_opener.h"
#include "tracer/os/elf_file.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/residency/residency_sampler.h"
#include "tracer/sources/service/huge_pages.h"
#include "tracer/sources/service/thread_stacks.h"

namespace mprofiler::tracer {
namespace {

using logformat::ProcessShare;

uint64_t part_of(uint64_t bytes, uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<uint64_t>(static_cast<unsigned __int128>(bytes) * part / whole);
}

void take_away(uint64_t& from, uint64_t bytes) { from -= std::min(from, bytes); }

// The kernel does not split the PSS of a private file mapping that has written pages.
uint64_t pss_of_file_pages(const SmapsEntry& mapping) {
  const uint64_t file_pages = mapping.rss - std::min(mapping.rss, mapping.anonymous);
  return part_of(mapping.pss, file_pages, mapping.rss);
}

bool is_shim_file(const SmapsEntry& mapping) {
  return mapping.line.name.find(ring::kShimFileName) != std::string::npos;
}

// The shim's tables have no name, but it keeps them out of both core files and children.
bool is_of_shim(const SmapsEntry& mapping) {
  const std::string& name = mapping.line.name;
  return is_shim_file(mapping) || name.starts_with("/memfd:mprofiler-") ||
         (name.starts_with("/dev/zero") && mapping.has_flag("dd") && mapping.has_flag("dc"));
}

ProcessShare share_from_status(const std::string& status) {
  const auto figure = [&](const char* key) { return keyed_number(status, key).value_or(0); };
  return {.anon = figure("RssAnon"),
          .shared = figure("RssShmem"),
          .file = figure("RssFile"),
          .swap = figure("VmSwap"),
          .private_bytes = figure("RssAnon"),
          .rss_anon = figure("RssAnon"),
          .is_rss = true};
}

// The totals are more exact than the sum of the mappings, each of which is rounded down. Kernels before 5.3 do not
// split them, and there `sums` does.
ProcessShare share_from_rollup(const std::string& rollup, const ProcessShare& sums) {
  const auto figure = [&](const char* key) { return keyed_number(rollup, key).value_or(0); };
  ProcessShare share{.shared = keyed_number(rollup, "Pss_Shmem").value_or(sums.shared),
                     .file = keyed_number(rollup, "Pss_File").value_or(sums.file),
                     .swap = figure("SwapPss"),
                     .private_bytes = figure("Private_Clean") + figure("Private_Dirty"),
                     .reserved_huge = figure("Private_Hugetlb") + figure("Shared_Hugetlb"),
                     .rss_anon = figure("Anonymous")};
  share.anon = figure("Pss");
  take_away(share.anon, share.shared + share.file);
  return share;
}

// The rings grow while the kernel's files are read, so the program's shared memory is not taken as a difference.
void leave_out_shim(ProcessShare& share, const ProcessShare& sums, const ProcessShare& of_shim) {
  const uint64_t with_shim = share.pss();
  share.shared = std::min(share.shared, sums.shared - of_shim.shared);
  take_away(share.file, of_shim.file);
  take_away(share.private_bytes, of_shim.private_bytes);
  share.profiler = with_shim - share.pss();
}

std::vector<PageRange> pages_shared_since_fork(const std::vector<SmapsEntry>& mappings, const Descriptor& pagemap) {
  std::vector<PageRange> ranges;
  for (const SmapsEntry& mapping : mappings) {
    if (mapping.anonymous == 0 || mapping.shared == 0) continue;
    read_resident_pages(pagemap, mapping.line.start, mapping.line.end, ranges);
  }
  std::erase_if(ranges, [](const PageRange& range) { return !range.is_shared; });
  return ranges;
}

}  // namespace

bool ProcessMeter::is_shared_memory(pid_t id, const MapsLine& line) {
  for (const char* prefix : {"/memfd:", "/SYSV", "/dev/zero", "[anon_shmem:"}) {
    if (line.name.starts_with(prefix)) return true;
  }
  if (!is_tmpfs_.contains(line.device)) {
    is_tmpfs_[line.device] = false;
    for (const Mount& mount : parse_mounts(read_proc(id, "mountinfo"))) is_tmpfs_[mount.device] = mount.type == "tmpfs";
  }
  return is_tmpfs_[line.device];
}

bool ProcessMeter::is_written_in_go(pid_t id) {
  const std::string link = proc_path(id, "exe");
  const auto [entry, is_new] = is_go_.try_emplace(read_link(link));
  if (is_new) {
    const auto program = ElfFile::open(open_for_reading(link));
    entry->second = program && program->has_section(".go.buildinfo");
  }
  return entry->second;
}

// 0 if the file is gone. What is no module has no variables behind it.
uint64_t ProcessMeter::end_of_variables(pid_t id, const MapsLine& data) {
  const auto [end, is_new] = module_ends_.try_emplace({data.device, data.inode});
  if (is_new) {
    MappedFileOpener opener;
    const Descriptor& file = opener.open(id, data);
    const auto module = ElfFile::open(file);
    const std::vector<ElfFile::Segment> segments = module ? module->load_segments() : std::vector<ElfFile::Segment>();
    end->second = !segments.empty() ? segments.back().offset + segments.back().size : file ? 1 : 0;
  }
  return end->second == 0 ? 0 : std::max(data.end, data.start + end->second - std::min(end->second, data.offset));
}

uint32_t ProcessMeter::index_of_name(const std::string& name) {
  const auto [entry, is_new] = names_.try_emplace(name);
  if (is_new) entry->second = log_.add(logformat::MappingName{name});
  return entry->second;
}

void ProcessMeter::add_named_mapping(pid_t id, const SmapsEntry& mapping, logformat::ProcessPages& pages) {
  const MapsLine& line = mapping.line;
  const uint32_t name = index_of_name(line.name);
  // The parts of a library belong together. Two mappings that the program made may have different sites.
  const bool continues = !line.is_shared && line.offset != 0 && !pages.mappings.empty() &&
                         pages.mappings.back().name == name && pages.mappings.back().end == line.start;
  if (!continues) {
    pages.mappings.push_back({.start = line.start, .name = name, .is_shared_memory = is_shared_memory(id, line)});
  }
  logformat::NamedMapping& named = pages.mappings.back();
  named.end = line.end;
  named.bytes += pss_of_file_pages(mapping);
  if (mapping.has_flag("lo")) named.locked += pss_of_file_pages(mapping);
  if (line.is_shared) named.dirty += part_of(mapping.pss, mapping.dirty, mapping.rss);
}

std::optional<MeteredProcess> ProcessMeter::measure(pid_t pid) {
  const pid_t id = living_id_of(pid);
  const std::vector<SmapsEntry> mappings = parse_smaps(read_proc(id, "smaps"));
  const std::string rollup = read_proc(id, "smaps_rollup");
  logformat::ProcessPages pages;
  ProcessShare sums, of_shim;
  const bool has_shim = std::ranges::any_of(mappings, is_shim_file);
  for (const SmapsEntry& mapping : mappings) {
    // A System V segment with the id 0 has no inode.
    if (mapping.line.inode == 0 && !mapping.line.is_shared && mapping.rss == mapping.anonymous) continue;
    const auto kind = is_shared_memory(id, mapping.line) ? &ProcessShare::shared : &ProcessShare::file;
    sums.*kind += pss_of_file_pages(mapping);
    if (has_shim && is_of_shim(mapping)) {
      of_shim.*kind += pss_of_file_pages(mapping);
      of_shim.private_bytes += mapping.rss - std::min(mapping.rss, mapping.shared + mapping.anonymous);
    } else {
      add_named_mapping(id, mapping, pages);
      const SmapsEntry* next = &mapping != &mappings.back() ? &mapping + 1 : nullptr;
      if (mapping.line.is_writable && !mapping.line.is_shared && next != nullptr && next->line.name.empty() &&
          next->line.start == mapping.line.end) {
        pages.mappings.back().data_end = end_of_variables(id, mapping.line);
      }
    }
  }

  MeteredProcess process{
      .pid = pid,
      .share = rollup.empty() ? share_from_status(read_proc(id, "status")) : share_from_rollup(rollup, sums)};
  ProcessShare& share = process.share;
  if (share.rss_anon == 0) return std::nullopt;
  if (has_shim) leave_out_shim(share, sums, of_shim);
  constexpr unsigned kStartBrkField = 47;
  process.heap_start = stat_field(id, kStartBrkField).value_or(0);
  process.forked_from = is_before_exec(pid) ? parent_of(pid) : 0;
  share.is_go = is_written_in_go(id);

  const Descriptor pagemap = open_for_reading(proc_path(id, "pagemap"));
  const ProcessMemory memory(id);
  if (share.anon + page_size() <= share.rss_anon)
    pages.shared_runs = to_runs(0, pages_shared_since_fork(mappings, pagemap));
  const UnusedHugePages unused = find_unused_huge_pages(mappings, pagemap, memory);
  pages.unused_huge_runs = to_runs(0, unused.all);
  pages.advised_huge_runs = to_runs(0, unused.advised);
  ThreadStacks stacks = find_thread_stacks(pid, mappings, pagemap, memory);
  std::ranges::merge(stacks.running, stacks.ended, std::back_inserter(process.stack_addresses));
  pages.running_threads = std::move(stacks.running);
  pages.ended_threads = std::move(stacks.ended);
  share.pages = log_.add(pages);
  return process;
}

}  // namespace mprofiler::tracer
