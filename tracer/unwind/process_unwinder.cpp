#include "tracer/unwind/process_unwinder.h"

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
#include <cstring>

#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

// Reads each page once, so it is good for one walk.
class PagedStack final : public StackMemory {
 public:
  explicit PagedStack(const ProcessMemory& memory) : memory_(memory) {}

  std::optional<uint64_t> word_at(uint64_t address) const override {
    if (address % kSmallestPage > kSmallestPage - sizeof address) return memory_.read<uint64_t>(address);
    const auto [page, is_new] = pages_.try_emplace(address - address % kSmallestPage);
    if (is_new) page->second = memory_.read_bytes(page->first, kSmallestPage);
    return StackCopy(page->first, page->second).word_at(address);
  }

 private:
  const ProcessMemory& memory_;
  mutable absl::flat_hash_map<uint64_t, std::string> pages_;
};

// libdw reads only ELF files. This makes one of a header, the segment header of the index, and the loaded tables.
std::optional<ElfFile> copy_unwind_tables(const ProcessMemory& memory, const MappedModule& module) {
  // The process may have written anything into its headers.
  constexpr uint64_t kLargestCopy = 256 << 20;
  const AddressSpan &index = module.unwind_index, &segment = module.unwind_segment;
  // The index gives the distance of .eh_frame in its second word. Linkers put the two at the end of their segment.
  const uint64_t frames = index.start + 4 + memory.read<int32_t>(index.start + 4).value_or(0);
  const uint64_t start = std::min(index.start, frames), size = segment.end - start;
  auto header = memory.read<Elf64_Ehdr>(module.extent.start);
  if (!header || !segment.contains(frames) || size > kLargestCopy) return std::nullopt;
  header->e_phoff = sizeof *header;
  header->e_phnum = 1;
  header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
  constexpr size_t kHeaderBytes = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
  const Elf64_Phdr index_header{.p_type = PT_GNU_EH_FRAME,
                                .p_offset = kHeaderBytes + index.start - start,
                                .p_vaddr = index.start - module.bias,
                                .p_filesz = index.end - index.start};
  std::vector<char> bytes(kHeaderBytes + size);
  std::memcpy(bytes.data(), &*header, sizeof *header);
  std::memcpy(&bytes[header->e_phoff], &index_header, sizeof index_header);
  return memory.read(start, &bytes[kHeaderBytes], size) ? ElfFile::from_bytes(std::move(bytes)) : std::nullopt;
}

FrameRule rule_for_fixed_frame(uint64_t size) {
  const DwarfOperation return_address_slot{DW_OP_bregx, kDwarfStackPointer, size};
  return {.cfa = {{DW_OP_bregx, kDwarfStackPointer, size + sizeof size}},
          .saved = {{kDwarfReturnAddress, {return_address_slot, {DW_OP_deref}}}}};
}

}  // namespace

ProcessUnwinder::ProcessUnwinder(pid_t id, const ProcessMemory& memory, const MappedModules& modules)
    : memory_(memory), modules_(modules) {
  // The program's own file is always at hand, and is needed: GCC links static programs without an index.
  if (const MappedModule* program = modules.program()) {
    tables_[program->extent.start] =
        std::make_shared<UnwindTable>(ElfFile::open(open_for_reading(proc_path(id, "exe"))));
  }
}

void ProcessUnwinder::forget_code_at(const MappedModule& module) {
  if (!module.is_program) tables_.erase(module.extent.start);
  signal_returns_.clear();
}

const FrameRule* ProcessUnwinder::rule_at(uint64_t address) {
  const MappedModule* module = modules_.at(address);
  if (module == nullptr) return nullptr;
  std::shared_ptr<UnwindTable>& table = tables_[module->extent.start];
  if (!table) table = std::make_shared<UnwindTable>(copy_unwind_tables(memory_, *module));
  return table->rule_at(address - module->bias);
}

bool ProcessUnwinder::is_signal_return(uint64_t address) {
  const auto [known, is_new] = signal_returns_.try_emplace(address);
  if (is_new) known->second = memory_.read_bytes(address, kSignalReturnCode.size()) == kSignalReturnCode;
  return known->second;
}

void ProcessUnwinder::walk(const Registers& registers, const Visit& visit, const FrameSize& frame_size) {
  const PagedStack stack(memory_);
  StackWalk cursor(to_dwarf_order(registers), stack, [this](uint64_t address) {
    const MappedModule* module = modules_.at(address);
    return module != nullptr && address >= module->code_mapping.start && address < module->code_end;
  });
  while (visit({cursor.address(), cursor.stack_pointer(), is_signal_return(cursor.pc())})) {
    const std::optional<uint64_t> size = frame_size ? frame_size(cursor.pc()) : std::nullopt;
    const FrameRule fixed = size ? rule_for_fixed_frame(*size) : FrameRule();
    if (cursor.step(size ? &fixed : rule_at(cursor.address())) != StackWalk::Step::moved) return;
  }
}

}  // namespace mprofiler::tracer
