#include "tracer/arch/x86_64/code.h"

#include <cstring>

#include "tracer/arch/common/code_buffer.h"

namespace mprofiler::tracer {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kBackupMark = "mprofiler\0\0"sv;
constexpr std::string_view kJump = "\xe9", kCall = "\xe8";
constexpr std::string_view kJumpThroughSlot = "\xff\x25", kCallThroughSlot = "\xff\x15";
static_assert(kBackupMark.size() + kEntryJumpBytes == kBackupBytes);

class Assembler : public CodeBuffer {
 public:
  using CodeBuffer::CodeBuffer;

  // An instruction that is `head`, the distance to `target`, and `tail`.
  void add_relative(std::string_view head, uint64_t target, std::string_view tail = {}) {
    const auto distance = static_cast<int64_t>(target - (here() + head.size() + 4 + tail.size()));
    note_reach(distance == static_cast<int32_t>(distance));
    add(head);
    add({reinterpret_cast<const char*>(&distance), 4});
    add(tail);
  }

  // Gives the thread's pc at the report.
  uint64_t add_report() {
    add("\x50\x51\x41\x53");          // push rax, rcx, r11
    add("\xb8\x27\0\0\0\x0f\x05"sv);  // getpid
    const uint64_t pc = here();
    add("\x41\x5b\x59\x58");  // pop r11, rcx, rax
    return pc;
  }
};

bool lands_in_entry_jump(int64_t offset) { return offset > 0 && offset < static_cast<int64_t>(kEntryJumpBytes); }

// Behind an instruction that is not understood, every byte counts as the possible start of one.
bool jumps_into_its_start(std::string_view function) {
  bool is_in_step = true;
  for (size_t at = 0; at < function.size();) {
    const auto instruction = decode_instruction(function.substr(at));
    is_in_step &= instruction.has_value();
    if (instruction && instruction->distance != 0 &&
        lands_in_entry_jump(static_cast<int64_t>(at) + instruction->length + instruction->distance)) {
      return true;
    }
    at += is_in_step ? instruction->length : 1;
  }
  return false;
}

bool add_moved_start(Assembler& out, const TrampolinePlan& plan, Trampoline& trampoline) {
  using Kind = Instruction::Kind;
  bool goes_on = true;
  size_t at = 0;
  while (at < kEntryJumpBytes) {
    const auto instruction = decode_instruction(std::string_view(plan.code).substr(at));
    // Code that is built with -fno-plt calls an imported function through its slot.
    const bool calls_through_slot = plan.code.compare(at, kCallThroughSlot.size(), kCallThroughSlot) == 0;
    if (!instruction || (instruction->kind == Kind::immovable && !calls_through_slot)) return false;
    if (at >= plan.size && instruction->kind != Kind::padding) return false;
    const std::string_view bytes = std::string_view(plan.code).substr(at, instruction->length);
    if (at != 0) trampoline.moved.emplace_back(plan.function + at, out.here());
    at += instruction->length;
    const uint64_t next = plan.function + at, target = next + instruction->distance;

    if (instruction->kind == Kind::call) {
      // The callee returns into the function itself, which has unwind tables: push the address behind the jump.
      out.add("\xff\x35\x05\0\0\0"sv);
      out.add_relative(kJump, target);
      out.add({reinterpret_cast<const char*>(&next), sizeof next});
    } else if (calls_through_slot) {
      int32_t distance = 0;
      std::memcpy(&distance, &bytes[kCallThroughSlot.size()], sizeof distance);
      out.add("\xff\x35\x06\0\0\0"sv);
      out.add_relative(kJumpThroughSlot, next + distance);
      out.add({reinterpret_cast<const char*>(&next), sizeof next});
    } else if (instruction->kind == Kind::jump) {
      out.add_relative(kJump, target);
    } else if (instruction->kind == Kind::conditional_jump) {
      out.add_relative(std::string{'\x0f', static_cast<char>(0x80 | instruction->condition)}, target);
    } else if (const size_t operand = instruction->relative_operand) {
      int32_t distance = 0;
      std::memcpy(&distance, &bytes[operand], sizeof distance);
      out.add_relative(bytes.substr(0, operand), next + distance, bytes.substr(operand + sizeof distance));
    } else {
      out.add(bytes);
    }
    if (instruction->kind != Kind::padding) {
      // Code behind a jump or return is reached from somewhere, perhaps from a cold part that we do not see.
      if (!goes_on) return false;
      goes_on = instruction->kind == Kind::plain || instruction->kind == Kind::conditional_jump;
    }
  }
  if (goes_on) out.add_relative(kJump, plan.function + at);
  return true;
}

void add_wrapper(Assembler& out, const TrampolinePlan& plan, Trampoline& trampoline) {
  constexpr std::string_view kPopArguments = "\x41\x58\x59\x5a\x5e\x5f";
  out.add("\x57\x56\x52\x51\x41\x50");  // push rdi, rsi, rdx, rcx, r8
  if (plan.reports_before) trampoline.before = out.add_report();
  if (plan.only_announces) {
    out.add(kPopArguments);
    out.add_relative(kJump, trampoline.original);
    return;
  }
  if (plan.swaps_arguments) out.add("\x48\x87\xf7");  // xchg rdi, rsi
  out.add_relative(kCall, plan.substitute != 0 ? plan.substitute : trampoline.original);
  trampoline.inside = out.here();
  if (plan.substitute != 0) {
    out.add("\x48\x85\xc0\x75\x0b");  // skip these two unless rax is 0
    out.add(kPopArguments);
    out.add_relative(kJump, trampoline.original);
  }
  if (plan.usable_size != 0) {
    out.add("\x48\x85\xc0\x74\x0f\x50\x50\x48\x89\xc7");  // unless rax is 0: push it twice, move it to rdi,
    out.add_relative(kCall, plan.usable_size);
    out.add("\x48\x89\xc2\x58\x58");  // move the result to rdx, and pop rax
  }
  if (plan.reports_after) trampoline.after = out.add_report();
  out.add("\x48\x83\xc4\x28\xc3");  // add rsp, 40; ret
}

void add_detour(Assembler& out, const TrampolinePlan& plan) {
  using enum TrampolinePlan::Detour;
  if (plan.detour == through_slot) {
    out.add("\x49\xbb");  // mov r11, data
    out.add({reinterpret_cast<const char*>(&plan.data), sizeof plan.data});
    out.add("\x41\xff\x23");  // jump to the address at r11
    return;
  }
  // lea r8, data; or: push rbp; lea rbp, data
  out.add_relative(plan.detour == with_data_as_argument ? "\x4c\x8d\x05" : "\x55\x48\x8d\x2d", plan.data);
  out.add("\xff\x25\0\0\0\0"sv);  // jump to the address that follows
  out.add({reinterpret_cast<const char*>(&plan.shim_entry), sizeof plan.shim_entry});
}

}  // namespace

std::optional<Trampoline> build_trampoline(const TrampolinePlan& plan, uint64_t address) {
  Trampoline trampoline{.original = address};
  Assembler out(address);
  if (plan.function == 0) {
    out.add("\xc3");
  } else if (jumps_into_its_start(std::string_view(plan.code).substr(0, plan.size)) ||
             !add_moved_start(out, plan, trampoline)) {
    return std::nullopt;
  }
  out.add(kBackupMark);
  out.add(std::string_view(plan.code).substr(0, kEntryJumpBytes));
  trampoline.entry = out.here();
  plan.detour != TrampolinePlan::Detour::none ? add_detour(out, plan) : add_wrapper(out, plan, trampoline);
  trampoline.code = out.code();

  Assembler jump(plan.function);
  if (plan.function != 0) jump.add_relative(kJump, trampoline.entry);
  trampoline.entry_jump = jump.code();
  if (!out.is_in_reach() || !jump.is_in_reach() || trampoline.code.size() > kTrampolineBytes) return std::nullopt;
  return trampoline;
}

std::optional<uint64_t> find_backup(uint64_t function, std::string_view code) {
  const auto first = decode_instruction(code);
  if (!first || !code.starts_with(kJump)) return std::nullopt;
  return function + first->length + first->distance - kBackupBytes;
}

std::optional<std::string_view> read_backup(std::string_view backup) {
  if (backup.size() != kBackupBytes || !backup.starts_with(kBackupMark)) return std::nullopt;
  return backup.substr(kBackupMark.size());
}

}  // namespace mprofiler::tracer
