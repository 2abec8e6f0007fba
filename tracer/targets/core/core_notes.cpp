#include "tracer/targets/core/core_notes.h"

#include <gelf.h>
#include <sys/procfs.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "logformat/support/text.h"
#include "tracer/inspect/references/thread_registers.h"

namespace mprofiler::tracer {
namespace {

// Takes a T from the front of `bytes`.
template <class T>
std::optional<T> take(std::string_view& bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

std::string_view up_to_zero(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

bool add_thread_note(CoreNotes& notes, std::string_view bytes) {
  const auto status = take<elf_prstatus>(bytes);
  if (!status) return false;
  Registers registers;
  static_assert(sizeof registers.raw == sizeof status->pr_reg);
  std::memcpy(&registers.raw, &status->pr_reg, sizeof registers.raw);
  if (notes.threads.empty()) {
    notes.signal = status->pr_cursig;
    notes.signalled_tid = status->pr_pid;
  }
  notes.threads.push_back({.tid = status->pr_pid, .thread_pointer = registers.thread_register()});
  note_registers(notes.threads.back(), registers);
  return true;
}

bool add_process_note(CoreNotes& notes, std::string_view bytes) {
  const auto info = take<elf_prpsinfo>(bytes);
  if (!info) return false;
  notes.pid = info->pr_pid;
  notes.name = up_to_zero({info->pr_fname, sizeof info->pr_fname});
  notes.arguments = trim(up_to_zero({info->pr_psargs, sizeof info->pr_psargs}));
  return true;
}

// A header, then an entry for each mapping, and then their paths.
bool add_files_note(CoreNotes& notes, std::string_view bytes) {
  struct Header {
    uint64_t count, offset_unit;
  };
  struct Entry {
    uint64_t start, end, offset;
  };
  const auto header = take<Header>(bytes);
  if (!header || header->count > bytes.size() / sizeof(Entry)) return false;
  std::string_view paths = bytes.substr(header->count * sizeof(Entry));
  for (uint64_t index = 0; index < header->count; ++index) {
    const Entry entry = *take<Entry>(bytes);
    const std::string_view path = up_to_zero(paths);
    if (path.size() == paths.size()) return false;
    paths.remove_prefix(path.size() + 1);
    notes.files.push_back({.span = {entry.start, entry.end},
                           .offset = entry.offset * header->offset_unit,
                           .path = std::string(path.substr(0, PATH_MAX))});
  }
  return true;
}

}  // namespace

bool CoreNotes::add(const ElfFile& core, uint64_t offset, uint64_t size) {
  Elf_Data* data = elf_getdata_rawchunk(core.get(), offset, size, ELF_T_NHDR);
  if (data == nullptr) return false;
  const std::string_view all(static_cast<const char*>(data->d_buf), data->d_size);
  bool is_sound = true;
  GElf_Nhdr note;
  for (size_t at = 0, owner_at = 0, bytes_at = 0; at < all.size();) {
    at = gelf_getnote(data, at, &note, &owner_at, &bytes_at);
    if (at == 0) return false;
    const std::string_view owner = up_to_zero(all.substr(owner_at, note.n_namesz));
    const std::string_view bytes = all.substr(bytes_at, note.n_descsz);
    is_from_gdb |= owner == "GDB";
    if (std::string_view rest = bytes;
        owner == "LINUX" && note.n_type == Registers::kThreadRegisterNote && !threads.empty()) {
      threads.back().thread_pointer = take<uint64_t>(rest).value_or(0);
    }
    if (owner != "CORE") continue;
    if (note.n_type == NT_PRSTATUS) is_sound &= add_thread_note(*this, bytes);
    if (note.n_type == NT_PRPSINFO) is_sound &= add_process_note(*this, bytes);
    if (note.n_type == NT_FILE) is_sound &= add_files_note(*this, bytes);
    // The kernel's has some thirty entries.
    constexpr size_t kMostAuxiliaryEntries = 256;
    if (note.n_type == NT_AUXV) auxiliary = bytes.substr(0, kMostAuxiliaryEntries * sizeof(Elf64_auxv_t));
  }
  return is_sound;
}

size_t CoreNotes::auxiliary_position(uint64_t type) const {
  std::string_view rest = auxiliary;
  while (const auto entry = take<Elf64_auxv_t>(rest)) {
    if (entry->a_type == type) return auxiliary.size() - rest.size() - sizeof *entry;
  }
  return std::string::npos;
}

uint64_t CoreNotes::auxiliary_value(uint64_t type) const {
  std::string_view rest = std::string_view(auxiliary).substr(std::min(auxiliary_position(type), auxiliary.size()));
  return take<Elf64_auxv_t>(rest).value_or(Elf64_auxv_t{}).a_un.a_val;
}

}  // namespace mprofiler::tracer
