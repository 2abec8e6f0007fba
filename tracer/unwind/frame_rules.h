// The rules that lead from a frame to its caller, from a module's .eh_frame as libdw reads it. For one thread.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tracer/arch/arch.h"
#include "tracer/os/elf_file.h"

struct Dwarf_CFI_s;

namespace mprofiler::tracer {

class StackMemory {
 public:
  virtual std::optional<uint64_t> word_at(uint64_t address) const = 0;

 protected:
  ~StackMemory() = default;
};

class StackCopy final : public StackMemory {
 public:
  StackCopy(uint64_t start, std::string_view bytes) : start_(start), bytes_(bytes) {}

  std::optional<uint64_t> word_at(uint64_t address) const override;

 private:
  uint64_t start_;
  std::string_view bytes_;
};

struct DwarfOperation {
  uint8_t code = 0;
  uint64_t first = 0, second = 0;
};
using DwarfExpression = std::vector<DwarfOperation>;

// Empty if it uses an operation that unwind tables have no need of, or memory that cannot be read.
std::optional<uint64_t> evaluate_dwarf(const DwarfExpression& expression, const DwarfRegisters& registers, uint64_t cfa,
                                       const StackMemory& stack);

// One row of an unwind table.
struct FrameRule {
  DwarfExpression cfa;
  std::vector<std::pair<unsigned, DwarfExpression>> saved;  // each gives the caller's value of a register
  bool is_outermost = false;
  bool is_signal_frame = false;  // its "return address" is the interrupted instruction itself

  std::optional<DwarfRegisters> caller_of(const DwarfRegisters& registers, const StackMemory& stack) const;
};

class UnwindTable {
 public:
  explicit UnwindTable(std::optional<ElfFile> elf);

  // `address` is a virtual address of the file. Null if the table does not cover it. A rule lives as long as the table.
  const FrameRule* rule_at(uint64_t address);

 private:
  std::optional<FrameRule> read_rule(uint64_t address) const;

  std::optional<ElfFile> elf_;
  std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> table_;
  std::unordered_map<uint64_t, std::optional<FrameRule>> rules_;
};

}  // namespace mprofiler::tracer
