#include "tracer/unwind/remote_unwinder.h"

#include <absl/container/flat_hash_map.h>
#include <gelf.h>
#include <libunwind.h>

#include <algorithm>
#include <cstring>

#include "logformat/support/error.h"
#include "tracer/os/elf_file.h"

// libunwind exports this for callers that find unwind tables themselves, but does not declare it.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*, unw_proc_info_t*, int,
                                                  void*);

namespace mprofiler::tracer {

// As in .eh_frame_hdr: both are relative to one base.
struct IndexEntry {
  int32_t code, description;
};

namespace {

constexpr uint64_t kCachedPageBytes = 4096;
// libunwind reads an index that we have built as if it lay here in the process.
constexpr uint64_t kBuiltIndexAddress = 1ULL << 62;

AddressSpan find_unwind_section(pid_t id, uint64_t bias) {
  const auto elf = ElfFile::open(open_for_reading(proc_path(id, "exe")));
  size_t names = 0;
  if (!elf || elf_getshdrstrndx(elf->get(), &names) != 0) return {};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf->get(), section)) != nullptr;) {
    GElf_Shdr header;
    const char* name =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf->get(), names, header.sh_name) : nullptr;
    if (name != nullptr && std::strcmp(name, ".eh_frame") == 0) {
      return {bias + header.sh_addr, bias + header.sh_addr + header.sh_size};
    }
  }
  return {};
}

// GCC links static programs without an index.
std::vector<IndexEntry> build_index(pid_t id, const ProcessMemory& memory, const MappedModule& program) {
  const AddressSpan section = find_unwind_section(id, program.bias);
  std::vector<IndexEntry> index;
  if (!program.extent.contains(section.start) || !program.extent.contains(section.end - 1)) return index;
  const std::string bytes = memory.read_bytes(section.start, section.end - section.start);
  struct {
    uint32_t length, parent;
    int32_t code;
  } entry{};
  for (uint64_t at = 0; at + sizeof entry <= bytes.size(); at += sizeof entry.length + entry.length) {
    std::memcpy(&entry, bytes.data() + at, sizeof entry);
    const uint64_t description = section.start + at - program.extent.start;
    const uint64_t code = description + 8 + entry.code;
    if (entry.length != 0 && entry.parent != 0 && program.extent.contains(program.extent.start + code)) {
      index.push_back({static_cast<int32_t>(code), static_cast<int32_t>(description)});
    }
  }
  std::ranges::sort(index, {}, &IndexEntry::code);
  return index;
}

}  // namespace

struct RemoteUnwinder::State {
  const ProcessMemory& memory;
  const MappedModules& modules;
  std::vector<IndexEntry> built_index;
  unw_addr_space_t space = nullptr;
  std::array<unw_word_t, UNW_X86_64_RIP + 1> registers{};
  absl::flat_hash_map<uint64_t, std::string> pages;  // for one walk
  absl::flat_hash_map<uint64_t, bool> signal_returns;

  std::optional<uint64_t> read_word(uint64_t address);
  bool is_signal_return(uint64_t address);
  int find_procedure(uint64_t address, unw_proc_info_t* procedure, int needs_rules);
};

std::optional<uint64_t> RemoteUnwinder::State::read_word(uint64_t address) {
  uint64_t word = 0;
  if (address - kBuiltIndexAddress < built_index.size() * sizeof word) {
    std::memcpy(&word, &built_index[(address - kBuiltIndexAddress) / sizeof word], sizeof word);
    return word;
  }
  const uint64_t offset = address % kCachedPageBytes;
  if (offset + sizeof word > kCachedPageBytes) return memory.read<uint64_t>(address);
  const auto [page, is_new] = pages.try_emplace(address - offset);
  if (is_new) page->second = memory.read_bytes(page->first, kCachedPageBytes);
  if (page->second.size() != kCachedPageBytes) return std::nullopt;
  std::memcpy(&word, page->second.data() + offset, sizeof word);
  return word;
}

bool RemoteUnwinder::State::is_signal_return(uint64_t address) {
  constexpr std::string_view kSigreturn("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);
  const auto [known, is_new] = signal_returns.try_emplace(address);
  if (is_new) known->second = memory.read_bytes(address, kSigreturn.size()) == kSigreturn;
  return known->second;
}

int RemoteUnwinder::State::find_procedure(uint64_t address, unw_proc_info_t* procedure, int needs_rules) {
  const MappedModule* module = modules.at(address);
  if (module == nullptr) return -UNW_ENOINFO;
  unw_dyn_info_t table{};
  table.start_ip = module->extent.start;
  table.end_ip = module->extent.end;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  // Version 1, with the encodings that all linkers use.
  constexpr uint32_t kUsualIndex = 0x3b031b01;
  const auto header = memory.read<std::array<uint32_t, 3>>(module->unwind_index);
  if (header && header->front() == kUsualIndex) {
    table.u.rti = {0, module->unwind_index, header->back(), module->unwind_index + sizeof *header};
  } else if (module->is_program && !built_index.empty()) {
    table.u.rti = {0, module->extent.start, built_index.size(), kBuiltIndexAddress};
  } else {
    return -UNW_ENOINFO;
  }
  return UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, procedure, needs_rules, this);
}

RemoteUnwinder::RemoteUnwinder(pid_t id, const ProcessMemory& memory, const MappedModules& modules)
    : state_(new State{memory, modules}) {
  if (const MappedModule* program = modules.program(); program != nullptr && program->unwind_index == 0) {
    state_->built_index = build_index(id, memory, *program);
  }
  unw_accessors_t access{};
  access.find_proc_info = [](unw_addr_space_t, unw_word_t address, unw_proc_info_t* procedure, int needs_rules,
                             void* state) {
    return static_cast<State*>(state)->find_procedure(address, procedure, needs_rules);
  };
  access.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
  access.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int { return -UNW_ENOINFO; };
  access.access_mem = [](unw_addr_space_t, unw_word_t address, unw_word_t* value, int writes, void* state) -> int {
    const auto word = writes != 0 ? std::nullopt : static_cast<State*>(state)->read_word(address);
    *value = word.value_or(0);
    return word ? 0 : -UNW_EINVAL;
  };
  access.access_reg = [](unw_addr_space_t, unw_regnum_t number, unw_word_t* value, int writes, void* state) -> int {
    if (writes != 0 || number < 0 || number > UNW_X86_64_RIP) return -UNW_EBADREG;
    *value = static_cast<State*>(state)->registers[number];
    return 0;
  };
  access.access_fpreg = [](unw_addr_space_t, unw_regnum_t, unw_fpreg_t*, int, void*) -> int { return -UNW_EBADREG; };
  state_->space = unw_create_addr_space(&access, 0);
  if (state_->space == nullptr) throw Error("libunwind could not be set up");
  unw_set_caching_policy(state_->space, UNW_CACHE_GLOBAL);
}

RemoteUnwinder::~RemoteUnwinder() { unw_destroy_addr_space(state_->space); }

void RemoteUnwinder::forget_code() {
  unw_flush_cache(state_->space, 0, 0);
  state_->signal_returns.clear();
}

void RemoteUnwinder::walk(const Registers& registers, const Visit& visit, const FrameSize& frame_size) {
  State& state = *state_;
  const user_regs_struct& r = registers.raw;
  state.registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                     r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
  state.pages.clear();
  unw_cursor_t cursor;
  if (unw_init_remote(&cursor, state.space, &state) != 0) return;

  uint64_t address = r.rip, stack_pointer = r.rsp;
  for (bool is_return_address = false, is_cursor_behind = false; address != 0;) {
    const bool is_signal_return = state.is_signal_return(address);
    const uint64_t inside = address - (is_return_address ? 1 : 0);
    if (!visit({inside, stack_pointer, is_signal_return})) return;
    is_return_address = !is_signal_return;
    if (const auto size = frame_size ? frame_size(address) : std::nullopt) {
      address = state.read_word(stack_pointer + *size).value_or(0);
      stack_pointer += *size + sizeof address;
      is_cursor_behind = true;
      continue;
    }
    if (std::exchange(is_cursor_behind, false)) {
      auto caller = state.registers;
      for (const int saved :
           {UNW_X86_64_RBX, UNW_X86_64_RBP, UNW_X86_64_R12, UNW_X86_64_R13, UNW_X86_64_R14, UNW_X86_64_R15}) {
        unw_get_reg(&cursor, saved, &caller[saved]);
      }
      caller[UNW_X86_64_RSP] = stack_pointer;
      caller[UNW_X86_64_RIP] = inside;
      state.registers = caller;
      if (unw_init_remote(&cursor, state.space, &state) != 0) return;
    }
    if (unw_step(&cursor) <= 0) return;
    unw_get_reg(&cursor, UNW_REG_IP, &address);
    unw_get_reg(&cursor, UNW_REG_SP, &stack_pointer);
  }
}

}  // namespace mprofiler::tracer
