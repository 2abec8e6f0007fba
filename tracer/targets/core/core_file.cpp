#include "tracer/targets/core/core_file.h"

#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>

#include "logformat/log/limits.h"
#include "logformat/support/error.h"
#include "logformat/support/page_size.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"
#include "tracer/arch/arch.h"

namespace mprofiler::tracer {
namespace {

// libelf loads these tables whole, and a sparse file can be of any size. A process has one segment for each mapping,
// and some 12 KiB of notes for each thread.
constexpr uint64_t kMostSegments = 1 << 20, kMostNoteBytes = 256 << 20;

std::string describe_cpu(const Elf64_Ehdr& header) {
  constexpr std::pair<uint16_t, const char*> kNames[] = {
      {EM_386, "32-bit x86"}, {EM_X86_64, "x86-64"}, {EM_ARM, "32-bit ARM"}, {EM_AARCH64, "64-bit ARM"},
      {EM_PPC64, "POWER"},    {EM_S390, "IBM Z"},    {EM_RISCV, "RISC-V"}};
  const bool is_swapped = header.e_ident[EI_DATA] == ELFDATA2MSB;
  const uint16_t machine = is_swapped ? __builtin_bswap16(header.e_machine) : header.e_machine;
  if (machine == kElfMachine) return "another word size or byte order";
  const auto* known = std::ranges::find(kNames, machine, [](const auto& entry) { return entry.first; });
  return known != std::end(kNames) ? known->second : fmt::format("ELF machine {}", machine);
}

Elf64_Ehdr read_core_header(const CoreBytes& bytes, const std::string& name) {
  Elf64_Ehdr header{};
  if (!read_at(bytes.file, 0, &header, sizeof header)) throw Error(name + " is cut short within its headers");
  if (header.e_type != ET_CORE && header.e_type != __builtin_bswap16(ET_CORE)) {
    throw Error(name + " is a program or library, not a core file");
  }
  if (header.e_machine != kElfMachine || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw Error(fmt::format("{} is a core of another kind of CPU ({}), which this mprofiler cannot read", name,
                            describe_cpu(header)));
  }
  // Counts that the header has no room for are in the first section header.
  Elf64_Shdr counts{};
  if (header.e_shoff != 0 && read_at(bytes.file, header.e_shoff, &counts, sizeof counts) &&
      std::max<uint64_t>(counts.sh_size, counts.sh_info) > kMostSegments) {
    throw Error(fmt::format("{} claims more than {} mappings", name, format_count(kMostSegments)));
  }
  return header;
}

}  // namespace

bool can_be_mapping(AddressSpan span) {
  return span.start < span.end && span.end <= logformat::limits::kAddressEnd &&
         (span.start | span.end) % page_size() == 0;
}

CoreFile::CoreFile(const std::string& path) : bytes_(open_core_bytes(path)) {
  const std::string name = printable(path);
  const Elf64_Ehdr header = read_core_header(bytes_, name);
  const auto elf = ElfFile::open(bytes_.file);
  if (!bytes_.damage.empty()) problems_.push_back(bytes_.damage);
  if (elf) read_program_headers(*elf, header.e_phnum == PN_XNUM ? header.e_shoff + sizeof(Elf64_Shdr) : 0);
  const uint64_t its_pages = notes_.auxiliary_value(AT_PAGESZ);
  if (is_page_size(its_pages) && its_pages <= kLargestPageOfProcessor) use_page_size(its_pages);
  for (Segment& segment : segments_) segment.present = page_floor(segment.present);
  drop_impossible_segments();
  if (segments_.empty()) throw Error(name + " is cut short or damaged within its headers");
  for (InspectedThread& thread : notes_.threads)
    thread.thread_pointer = descriptor_of_thread(*this, thread.thread_pointer);
  // The main thread comes first, as in /proc. Only its name is known.
  std::ranges::sort(notes_.threads, {},
                    [&](const InspectedThread& one) { return std::pair(one.tid != notes_.pid, one.tid); });
  if (!notes_.threads.empty()) notes_.threads[0].name = notes_.name;
}

void CoreFile::read_program_headers(const ElfFile& elf, uint64_t least_size) {
  uint64_t full_size = least_size, note_bytes_left = kMostNoteBytes;
  bool has_sound_notes = true, has_lost_notes = false;
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(elf.get(), index, &header) != nullptr; ++index) {
    const uint64_t present = std::min(header.p_filesz, bytes_.size - std::min(bytes_.size, header.p_offset));
    if (header.p_filesz != 0) full_size = std::max(full_size, header.p_offset + header.p_filesz);
    // The page of legacy system calls is the kernel's.
    if (header.p_type == PT_LOAD && static_cast<int64_t>(header.p_vaddr) >= 0) {
      segments_.push_back({.span = {header.p_vaddr, header.p_vaddr + header.p_memsz},
                           .flags = header.p_flags,
                           .offset = header.p_offset,
                           .dumped = header.p_filesz,
                           .present = present});
    } else if (header.p_type == PT_NOTE && header.p_filesz != 0) {
      const uint64_t size = std::min(present, note_bytes_left);
      note_bytes_left -= size;
      has_lost_notes |= present < header.p_filesz;
      has_sound_notes &= size != 0 && notes_.add(elf, header.p_offset, size);
    }
  }

  is_cut_ = full_size > bytes_.size;
  if (is_cut_) {
    problems_.push_back(fmt::format(
        "The core file is cut short: it has {} of {}{}. A limit on its size, or a full disk, can cause that.",
        format_size(bytes_.size), format_size(full_size), has_lost_notes ? ", and lacks its threads or files" : ""));
  }
  if (has_lost_notes) return;
  if (!has_sound_notes || notes_.threads.empty() || notes_.auxiliary.empty()) {
    problems_.emplace_back("The notes of the core file, which list its threads and files, are damaged.");
  } else if (notes_.files.empty()) {
    problems_.emplace_back(
        "The core file does not list the mapped files. The kernel leaves out a list that is longer than "
        "kernel.core_file_note_size_limit.");
  }
}

void CoreFile::drop_impossible_segments() {
  std::ranges::sort(segments_, {}, [](const Segment& segment) { return segment.span.start; });
  std::vector<Segment> kept;
  // Segments do not share bytes, so the work on all of them is bounded by the file's size.
  uint64_t bytes_left = bytes_.size;
  for (const Segment& segment : segments_) {
    if (!can_be_mapping(segment.span) || segment.dumped > segment.span.size() || segment.present > bytes_left) continue;
    if (!kept.empty() && segment.span.start < kept.back().span.end) continue;
    bytes_left -= segment.present;
    kept.push_back(segment);
  }
  if (kept.size() != segments_.size()) {
    problems_.push_back(fmt::format("The headers of the core file are damaged: {} cannot be right.",
                                    counted(segments_.size() - kept.size(), "segment")));
  }
  segments_ = std::move(kept);
}

const CoreFile::Segment* CoreFile::segment_at(uint64_t address) const {
  const auto found = std::ranges::upper_bound(segments_, address, {}, [](const Segment& one) { return one.span.end; });
  return found != segments_.end() && found->span.contains(address) ? &*found : nullptr;
}

size_t CoreFile::read_some(uint64_t address, void* bytes, size_t size) const {
  size_t done = 0;
  while (done < size) {
    const Segment* segment = segment_at(address + done);
    if (segment == nullptr) break;
    const uint64_t within = address + done - segment->span.start;
    if (within >= segment->present) break;
    const size_t count = std::min(size - done, segment->present - within);
    if (!read_at(bytes_.file, segment->offset + within, static_cast<char*>(bytes) + done, count)) break;
    done += count;
  }
  return done;
}

}  // namespace mprofiler::tracer
