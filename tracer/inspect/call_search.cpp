#include "tracer/inspect/call_search.h"

#include <gelf.h>

#include <algorithm>
#include <utility>

#include "tracer/arch/arch.h"

namespace mprofiler::tracer {

CallSearch::CallSearch(const ModuleContents& contents, Names is_wanted, Names is_ignored)
    : contents_(contents), elf_(contents.elf()), is_wanted_(std::move(is_wanted)), is_ignored_(std::move(is_ignored)) {
  add_imports();
}

// Linkers put the relocations without a symbol first, and a large program has a million. So this reads from the end.
void CallSearch::add_imports() {
  constexpr uint64_t kBytesAtOnce = 4096 * sizeof(Elf64_Rela);
  GElf_Shdr header, table_header;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_RELA || (header.sh_flags & SHF_ALLOC) == 0)
      continue;
    Elf_Scn* table = elf_getscn(elf_.get(), header.sh_link);
    if (gelf_getshdr(table, &table_header) == nullptr) continue;
    Elf_Data* symbols = elf_getdata(table, nullptr);
    bool has_symbols = true;
    for (uint64_t left = header.sh_size; left != 0 && std::exchange(has_symbols, false);) {
      const uint64_t bytes = std::min(left, kBytesAtOnce);
      left -= bytes;
      Elf_Data* relocations =
          elf_getdata_rawchunk(elf_.get(), static_cast<int64_t>(header.sh_offset + left), bytes, ELF_T_RELA);
      GElf_Rela relocation;
      GElf_Sym symbol;
      for (int index = 0; gelf_getrela(relocations, index, &relocation) != nullptr; ++index) {
        const auto number = static_cast<int>(GELF_R_SYM(relocation.r_info));
        if (number == 0 || gelf_getsym(symbols, number, &symbol) == nullptr) continue;
        has_symbols = true;
        if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT) continue;
        const char* name = elf_strptr(elf_.get(), table_header.sh_link, symbol.st_name);
        if (name != nullptr && is_wanted_(name)) wanted_slots_.insert(relocation.r_offset);
      }
    }
  }
}

std::string_view CallSearch::code_at(uint64_t address, uint64_t size) const {
  for (const ElfFile::Segment& segment : elf_.load_segments()) {
    const uint64_t offset = address - segment.address;
    if (!segment.is_code || offset >= segment.size) continue;
    const Elf_Data* data = elf_getdata_rawchunk(elf_.get(), static_cast<int64_t>(segment.offset + offset),
                                                std::min(size, segment.size - offset), ELF_T_BYTE);
    if (data != nullptr) return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return {};
}

Calls CallSearch::reach_of(uint64_t function) {
  // Enough for a pool, its refill, a wrapper of malloc, and the stub of an imported function.
  constexpr unsigned kMostCallLevels = 5;
  return scan(function, kMostCallLevels);
}

Calls CallSearch::reach_of_call(uint64_t target, unsigned depth) {
  if (const auto known = known_.find(target); known != known_.end() && depth != 0) return known->second;
  const std::vector<ElfFile::Symbol> names = contents_.functions_at(target);
  if (std::ranges::any_of(names, is_wanted_, &ElfFile::Symbol::name)) return Calls::always;
  const auto is_passed_over = [this](std::string_view name) {
    return is_ignored_(name) || name.starts_with("__cxa_") || name.starts_with("_Unwind_");
  };
  if (depth == 0 || std::ranges::any_of(names, is_passed_over, &ElfFile::Symbol::name)) return Calls::never;
  known_[target] = Calls::never;
  const Calls reach = scan(target, depth - 1);
  return known_[target] = reach;
}

Calls CallSearch::scan(uint64_t start, unsigned depth) {
  using Kind = Instruction::Kind;
  constexpr uint64_t kMostBytes = 4096;
  const std::vector<ElfFile::Symbol> names = contents_.functions_at(start);
  const bool has_size = !names.empty();
  const std::string_view code = code_at(start, has_size ? std::min(names.front().size, kMostBytes) : kMostBytes);
  Calls result = Calls::never;
  uint64_t skippable_until = 0;  // an earlier jump or return may pass over the instructions before this
  uint64_t last_label = 0;
  for (uint64_t at = 0; const auto instruction = decode_instruction(code.substr(at));) {
    const uint64_t here = start + at, next = here + instruction->length, target = next + instruction->distance;
    const Kind kind = instruction->kind;
    const bool is_jump = kind == Kind::jump || kind == Kind::conditional_jump;
    const bool stays = is_jump && target - start < code.size() && (has_size || kind == Kind::conditional_jump);
    Calls inner = Calls::never;
    if (const auto slot = slot_of_branch(code.substr(at), here)) {
      if (wanted_slots_.contains(*slot)) inner = Calls::always;
    } else if (kind == Kind::call || (is_jump && !stays)) {
      inner = reach_of_call(target, depth);
    }
    if (inner == Calls::always && kind != Kind::conditional_jump && skippable_until <= here) {
      return Calls::always;
    }
    if (inner != Calls::never) result = Calls::sometimes;
    if (stays) last_label = std::max(last_label, target);
    if (is_jump || kind == Kind::leaves) skippable_until = std::max(skippable_until, stays ? target : UINT64_MAX);
    // Without a symbol, a function is taken to end at the first exit that nothing jumps past.
    if (!has_size && (kind == Kind::leaves || kind == Kind::jump) && last_label < next) break;
    at += instruction->length;
  }
  return result;
}

}  // namespace mprofiler::tracer
