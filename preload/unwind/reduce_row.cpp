#include "preload/unwind/dwarf_reader.h"
#include "preload/unwind/frame_rule.h"

namespace mprofiler::preload {
namespace {

constexpr uint8_t kFramePointerPlus = 0x70 + kFramePointer;  // DW_OP_breg
constexpr uint8_t kDereference = 0x06;

// GCC's frames with both an over-aligned and a variable-sized local: CFA = *(rbp - n), and rbp is saved at *rbp.
FrameRule reduce_realigned(const UnwindRow& row) {
  constexpr FrameRule kOther{.kind = FrameRule::Kind::needs_all_registers};
  const RegisterRule& saved = row.registers[kFramePointer];
  if (saved.kind != RegisterRule::Kind::at_expression) return kOther;
  const auto* where = reinterpret_cast<const uint8_t*>(saved.operand);
  if (where[0] != 2 || where[1] != kFramePointerPlus || where[2] != 0) return kOther;

  DwarfReader cfa(row.cfa_expression);
  if (cfa.byte() != 3 || cfa.byte() != kFramePointerPlus) return kOther;
  const int64_t offset = cfa.signed_leb();
  if (offset >= 0 || offset % 8 != 0 || cfa.byte() != kDereference) return kOther;
  return {.offset = static_cast<uint32_t>(-offset), .kind = FrameRule::Kind::realigned};
}

}  // namespace

FrameRule reduce_row(const RowSearch& search) {
  using Kind = FrameRule::Kind;
  using Saved = RegisterRule::Kind;
  constexpr FrameRule kOther{.kind = Kind::needs_all_registers};
  const UnwindRow& row = search.row;

  const RegisterRule& return_address = row.registers[kReturnAddress];
  if (return_address.kind == Saved::undefined) return {.kind = Kind::outermost};
  if (search.is_signal_frame || return_address.kind != Saved::at_offset ||
      row.registers[kStackPointer].kind != Saved::unchanged) {
    return kOther;
  }
  if (row.cfa_expression != nullptr) return return_address.operand == -8 ? reduce_realigned(row) : kOther;
  if (row.cfa_register != kStackPointer && row.cfa_register != kFramePointer) return kOther;
  if (row.cfa_offset < 8 || row.cfa_offset >= 1 << 24 || row.cfa_offset % 8 != 0) return kOther;

  const RegisterRule& frame_pointer = row.registers[kFramePointer];
  const bool is_saved = frame_pointer.kind == Saved::at_offset && frame_pointer.operand != 0;
  const int64_t depth = is_saved ? -frame_pointer.operand : 0;
  if (!is_saved && frame_pointer.kind != Saved::unchanged) return kOther;
  if (!SavedSlots::can_hold(-return_address.operand, depth)) return kOther;
  const FrameRule rule{.offset = static_cast<uint32_t>(row.cfa_offset),
                       .saved = {-return_address.operand, depth},
                       .kind = row.cfa_register == kStackPointer ? Kind::from_stack_pointer : Kind::from_frame_pointer};
  return rule.kind == Kind::from_stack_pointer && rule.deepest_slot() > rule.offset ? kOther : rule;
}

}  // namespace mprofiler::preload
