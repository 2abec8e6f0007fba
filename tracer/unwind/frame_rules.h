// Steps from a frame to its caller on a copy of a stack, by a module's .eh_frame as libdw reads it. It reads nothing
// outside the copy. For one thread.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tracer/arch/arch.h"
#include "tracer/os/elf_file.h"

struct Dwarf_CFI_s;

namespace mprofiler::tracer {

struct StackCopy {
  uint64_t start = 0;
  std::string_view bytes;

  std::optional<uint64_t> word_at(uint64_t address) const;
};

struct DwarfOperation {
  uint8_t code = 0;
  uint64_t first = 0, second = 0;
};
using DwarfExpression = std::vector<DwarfOperation>;

// Empty if it uses an operation that unwind tables have no need of, or memory outside the copy.
std::optional<uint64_t> evaluate_dwarf(const DwarfExpression& expression, const DwarfRegisters& registers, uint64_t cfa,
                                       const StackCopy& stack);

// One row of an unwind table.
struct FrameRule {
  DwarfExpression cfa;
  std::vector<std::pair<unsigned, DwarfExpression>> saved;  // each gives the caller's value of a register
  bool is_outermost = false;
  bool is_signal_frame = false;  // its "return address" is the interrupted instruction itself

  std::optional<DwarfRegisters> caller_of(const DwarfRegisters& registers, const StackCopy& stack) const;
};

class UnwindTable {
 public:
  explicit UnwindTable(const Descriptor& file);

  // `address` is a virtual address of the file.
  std::optional<FrameRule> rule_at(uint64_t address) const;

 private:
  std::optional<ElfFile> elf_;
  std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> table_;
};

}  // namespace mprofiler::tracer
