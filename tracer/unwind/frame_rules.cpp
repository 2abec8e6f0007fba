#include "tracer/unwind/frame_rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <cstring>

namespace mprofiler::tracer {
namespace {

std::optional<uint64_t> combine(uint8_t code, uint64_t left, uint64_t right) {
  switch (code) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_shl:
      return left << (right % 64);
    case DW_OP_shr:
      return left >> (right % 64);
    case DW_OP_ge:
      return static_cast<int64_t>(left) >= static_cast<int64_t>(right);
    default:
      return std::nullopt;
  }
}

// The value of an operation that takes nothing from the evaluation stack.
std::optional<uint64_t> operand_of(const DwarfOperation& operation, const DwarfRegisters& registers, uint64_t cfa) {
  const auto register_plus = [&](uint64_t number, uint64_t offset) {
    return number < registers.size() ? std::optional(registers[number] + offset) : std::nullopt;
  };
  const uint8_t code = operation.code;
  if (code == DW_OP_call_frame_cfa) return cfa;
  if (code == DW_OP_bregx) return register_plus(operation.first, operation.second);
  if (code >= DW_OP_breg0 && code <= DW_OP_breg31) return register_plus(code - DW_OP_breg0, operation.first);
  if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return code - DW_OP_lit0;
  if (code >= DW_OP_const1u && code <= DW_OP_consts) return operation.first;
  return std::nullopt;
}

DwarfExpression copy_expression(const Dwarf_Op* operations, size_t count) {
  DwarfExpression expression;
  for (const Dwarf_Op& from : std::span(operations, count))
    expression.push_back({from.atom, from.number, from.number2});
  return expression;
}

// libdw says where a register's value is; this gives the value.
DwarfExpression value_at(DwarfExpression location) {
  if (location.back().code == DW_OP_regx) return {{DW_OP_bregx, location.back().first}};
  if (location.back().code == DW_OP_stack_value) {
    location.pop_back();
  } else {
    location.push_back({DW_OP_deref});
  }
  return location;
}

}  // namespace

std::optional<uint64_t> StackCopy::word_at(uint64_t address) const {
  uint64_t word = 0;
  if (bytes_.size() < sizeof word || address - start_ > bytes_.size() - sizeof word) return std::nullopt;
  std::memcpy(&word, bytes_.data() + (address - start_), sizeof word);
  return word;
}

std::optional<uint64_t> evaluate_dwarf(const DwarfExpression& expression, const DwarfRegisters& registers, uint64_t cfa,
                                       const StackMemory& stack) {
  std::array<uint64_t, 16> values;
  size_t depth = 0;
  for (const DwarfOperation& operation : expression) {
    std::optional<uint64_t> result = operand_of(operation, registers, cfa);
    if (!result && depth > 0) {
      const uint64_t top = values[--depth];
      if (operation.code == DW_OP_drop) continue;
      if (operation.code == DW_OP_deref) {
        result = stack.word_at(top);
      } else if (operation.code == DW_OP_plus_uconst) {
        result = top + operation.first;
      } else if (depth > 0) {
        result = combine(operation.code, values[--depth], top);
      }
    }
    if (!result || depth == values.size()) return std::nullopt;
    values[depth++] = *result;
  }
  return depth > 0 ? std::optional(values[depth - 1]) : std::nullopt;
}

std::optional<DwarfRegisters> FrameRule::caller_of(const DwarfRegisters& registers, const StackMemory& stack) const {
  const std::optional<uint64_t> frame_address = evaluate_dwarf(cfa, registers, 0, stack);
  if (!frame_address) return std::nullopt;
  DwarfRegisters caller = registers;
  caller[kDwarfStackPointer] = *frame_address;
  for (const auto& [number, expression] : saved) {
    const std::optional<uint64_t> value = evaluate_dwarf(expression, registers, *frame_address, stack);
    if (!value && number == kDwarfReturnAddress) return std::nullopt;
    // In an epilogue, the slot of a register that is already restored lies below the copy.
    if (value) caller[number] = *value;
  }
  caller[kDwarfProgramCounter] = plain_return_address(caller[kDwarfReturnAddress]);
  return caller;
}

UnwindTable::UnwindTable(std::optional<ElfFile> elf)
    : elf_(std::move(elf)), table_(elf_ ? dwarf_getcfi_elf(elf_->get()) : nullptr, dwarf_cfi_end) {}

const FrameRule* UnwindTable::rule_at(uint64_t address) {
  const auto [entry, is_new] = rules_.try_emplace(address);
  if (is_new) entry->second = read_rule(address);
  return entry->second ? &*entry->second : nullptr;
}

std::optional<FrameRule> UnwindTable::read_rule(uint64_t address) const {
  Dwarf_Frame* frame = nullptr;
  if (!table_ || dwarf_cfi_addrframe(table_.get(), address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);

  FrameRule rule;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame);
  if (dwarf_frame_cfa(frame, &operations, &count) != 0) return std::nullopt;
  rule.cfa = copy_expression(operations, count);
  for (unsigned number = 0; number < kSampledRegisterCount; ++number) {
    Dwarf_Op space[3];
    if (dwarf_frame_register(frame, static_cast<int>(number), space, &operations, &count) != 0) return std::nullopt;
    if (count > 0) rule.saved.emplace_back(number, value_at(copy_expression(operations, count)));
    // libdw gives no place for a register that is unchanged, and an empty one for one that is undefined.
    if (count == 0 && operations != nullptr && number == kDwarfReturnAddress) rule.is_outermost = true;
  }
  return rule;
}

}  // namespace mprofiler::tracer
