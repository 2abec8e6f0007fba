#include "preload/unwind/unwind_row.h"

#include <utility>

#include "preload/elf/module_index.h"
#include "preload/unwind/dwarf_reader.h"

namespace mprofiler::preload {
namespace {

struct Instructions {
  const uint8_t* start;
  const uint8_t* end;
};

struct CommonEntry {
  uint64_t code_factor;
  int64_t data_factor;
  uint8_t pointer_encoding;
  bool has_augmentation_data;
  bool is_signal_frame;
  Instructions instructions;
};

bool read_common_entry(const uint8_t* start, CommonEntry& entry) {
  DwarfReader reader(start);
  const auto length = reader.fixed<uint32_t>();
  if (length == UINT32_MAX || reader.fixed<uint32_t>() != 0) return false;
  const uint8_t version = reader.byte();
  const uint8_t* augmentation = reader.position();
  while (reader.byte() != 0) continue;
  entry.code_factor = reader.unsigned_leb();
  entry.data_factor = reader.signed_leb();
  if ((version == 1 ? reader.byte() : reader.unsigned_leb()) != kReturnAddress) return false;

  entry.has_augmentation_data = *augmentation == 'z';
  if (!entry.has_augmentation_data && *augmentation != 0) return false;
  const uint64_t data_size = entry.has_augmentation_data ? reader.unsigned_leb() : 0;
  entry.instructions = {reader.position() + data_size, start + 4 + length};
  for (; *augmentation != 0; ++augmentation) {
    if (*augmentation == 'R') entry.pointer_encoding = reader.byte();
    if (*augmentation == 'P') reader.pointer(reader.byte());
    if (*augmentation == 'L') reader.byte();
    if (*augmentation == 'S') entry.is_signal_frame = true;
  }
  return true;
}

// Runs call frame instructions (DWARF 5, section 6.4.2) up to one address.
class RowBuilder {
 public:
  RowBuilder(RowSearch& search, const CommonEntry& common, uintptr_t location)
      : search_(search), row_(search.row), common_(common), location_(location) {}

  bool run(Instructions instructions, uintptr_t address) {
    DwarfReader reader(instructions.start);
    while (reader.position() < instructions.end && location_ <= address) {
      if (!step(reader)) return false;
    }
    return true;
  }

 private:
  using Kind = RegisterRule::Kind;

  void set(uint64_t number, Kind kind, int64_t operand = 0) {
    if (number < kRegisterCount) row_.registers[number] = {kind, operand};
  }
  void restore(uint64_t number) {
    if (number < kRegisterCount) row_.registers[number] = search_.initial.registers[number];
  }
  int64_t factored(uint64_t value) const { return static_cast<int64_t>(value) * common_.data_factor; }

  static const uint8_t* take_expression(DwarfReader& reader) {
    const uint8_t* start = reader.position();
    reader.skip(static_cast<int64_t>(reader.unsigned_leb()));
    return start;
  }

  // The instructions that have a register as their first operand.
  void step_with_register(uint8_t code, uint64_t number, DwarfReader& reader) {
    switch (code) {
      case 0x05:  // offset_extended
        return set(number, Kind::at_offset, factored(reader.unsigned_leb()));
      case 0x06:  // restore_extended
        return restore(number);
      case 0x07:  // undefined
        return set(number, Kind::undefined);
      case 0x08:  // same_value
        return set(number, Kind::unchanged);
      case 0x09:  // register
        return set(number, Kind::in_register, static_cast<int64_t>(reader.unsigned_leb()));
      case 0x10:  // expression
        return set(number, Kind::at_expression, reinterpret_cast<int64_t>(take_expression(reader)));
      case 0x11:  // offset_extended_sf
        return set(number, Kind::at_offset, factored(reader.signed_leb()));
      case 0x14:  // val_offset
        return set(number, Kind::is_offset, factored(reader.unsigned_leb()));
      case 0x15:  // val_offset_sf
        return set(number, Kind::is_offset, factored(reader.signed_leb()));
      case 0x16:  // val_expression
        return set(number, Kind::is_expression, reinterpret_cast<int64_t>(take_expression(reader)));
      case 0x0c:  // def_cfa
        row_.cfa_offset = static_cast<int64_t>(reader.unsigned_leb());
        break;
      case 0x12:  // def_cfa_sf
        row_.cfa_offset = factored(reader.signed_leb());
        break;
      default:  // def_cfa_register
        break;
    }
    row_.cfa_register = number;
    row_.cfa_expression = nullptr;
  }

  bool step(DwarfReader& reader) {
    const uint8_t code = reader.byte();
    const uint8_t low_bits = code & 0x3f;
    switch (code < 0x40 ? code : code & 0xc0) {
      case 0x40:  // advance_loc
        location_ += low_bits * common_.code_factor;
        return true;
      case 0x80:  // offset
        set(low_bits, Kind::at_offset, factored(reader.unsigned_leb()));
        return true;
      case 0xc0:  // restore
        restore(low_bits);
        return true;
      case 0x00:  // nop
        return true;
      case 0x01:  // set_loc
        location_ = reader.pointer(common_.pointer_encoding);
        return true;
      case 0x02:  // advance_loc1
        location_ += reader.byte() * common_.code_factor;
        return true;
      case 0x03:  // advance_loc2
        location_ += reader.fixed<uint16_t>() * common_.code_factor;
        return true;
      case 0x04:  // advance_loc4
        location_ += reader.fixed<uint32_t>() * common_.code_factor;
        return true;
      case 0x0a:  // remember_state
        if (remembered_ == RowSearch::kMaxRemembered) return false;
        search_.remembered[remembered_++] = row_;
        return true;
      case 0x0b:  // restore_state
        if (remembered_ == 0) return false;
        row_ = search_.remembered[--remembered_];
        return true;
      case 0x0e:  // def_cfa_offset
        row_.cfa_offset = static_cast<int64_t>(reader.unsigned_leb());
        return true;
      case 0x0f:  // def_cfa_expression
        row_.cfa_expression = take_expression(reader);
        return true;
      case 0x13:  // def_cfa_offset_sf
        row_.cfa_offset = factored(reader.signed_leb());
        return true;
      case 0x2c:  // AARCH64_negate_ra_state, in two forms. Every return address is stripped, signed or not.
      case 0x2d:
        return true;
      case 0x2e:  // GNU_args_size
        reader.unsigned_leb();
        return true;
      default:
        if (code > 0x16) return false;
        step_with_register(code, reader.unsigned_leb(), reader);
        return true;
    }
  }

  RowSearch& search_;
  UnwindRow& row_;
  const CommonEntry& common_;
  uintptr_t location_;
  unsigned remembered_ = 0;
};

bool read_row(const uint8_t* index, uintptr_t address, RowSearch& search) {
  const uint8_t* entry = search_frame_table(index, address);
  if (entry == nullptr) return false;

  DwarfReader reader(entry);
  const auto length = reader.fixed<uint32_t>();
  CommonEntry common{};
  if (length == UINT32_MAX || !read_common_entry(entry + 4 - reader.fixed<uint32_t>(), common)) return false;
  const uintptr_t function = reader.pointer(common.pointer_encoding);
  if (address - function >= reader.pointer(common.pointer_encoding & 0x0f)) return false;
  if (common.has_augmentation_data) reader.skip(static_cast<int64_t>(reader.unsigned_leb()));

  search.row = {};
  search.is_signal_frame = common.is_signal_frame;
  RowBuilder builder(search, common, function);
  if (!builder.run(common.instructions, address)) return false;
  search.initial = search.row;
  return builder.run({reader.position(), entry + 4 + length}, address);
}

// Other code may be mapped without the right to read it.
bool is_code_of_kernel(LoadedModule module, uintptr_t address) {
  return module.has_soname_prefix("linux-vdso") && module.extent(PF_X).contains(address);
}

}  // namespace

const uint8_t* search_frame_table(const uint8_t* header, uintptr_t address) {
  constexpr uint8_t kSigned32FromHeader = 0x3b;
  if (header[0] != 1 || header[2] == DwarfReader::kOmitted || header[3] != kSigned32FromHeader) return nullptr;
  DwarfReader reader(header + 4);
  reader.pointer(header[1]);
  uintptr_t count = reader.pointer(header[2]);

  struct Item {
    int32_t function, entry;
  };
  const auto* item = reinterpret_cast<const Item*>(reader.position());
  const auto wanted = static_cast<intptr_t>(address - reinterpret_cast<uintptr_t>(header));
  if (count == 0 || wanted < item->function) return nullptr;
  while (count > 1) {
    const uintptr_t half = count / 2;
    if (item[half].function <= wanted) item += half;
    count -= half;
  }
  return header + item->entry;
}

RowResult find_unwind_row(uintptr_t address, RowSearch& search) {
  const CodeModule code = find_code_module(address);
  if (!code.module) return RowResult::no_module;
  const bool is_found = code.unwind_index != nullptr && read_row(code.unwind_index, address, search);
  const bool may_end_handler = (!is_found || search.is_signal_frame) && is_code_of_kernel(code.module, address + 1);
  if (const uintptr_t place = may_end_handler ? place_of_interrupted_registers(address + 1) : 0) {
    search.is_signal_frame = true;
    search.row = {.cfa_register = kStackPointer, .cfa_offset = static_cast<int64_t>(place)};
    int64_t offset = 0;
    for (RegisterRule& rule : search.row.registers)
      rule = {RegisterRule::Kind::at_offset, std::exchange(offset, offset + 8)};
    return RowResult::found;
  }
  return is_found ? RowResult::found : RowResult::no_row;
}

}  // namespace mprofiler::preload
