// Reads the frames of a Python thread, and what names them. The shim does so in its own memory, and the tracer in
// another process's, so a `Memory` is anything whose get<T>(address) gives a number, or 0 if it cannot be read.
#pragma once

#include "logformat/python/release.h"

namespace mprofiler::python {

struct RunningFrame {
  uint64_t code;         // the address of its code object
  uint32_t instruction;  // one more than its offset in the bytecode; 0 before the first
  // Set in the outermost frame of each native call of the interpreter: an address in that call's stack frame, or
  // kUnknownCall.
  uint64_t call;
};
constexpr uint64_t kUnknownCall = 1;

struct FoundFrames {
  uint32_t count = 0;
  bool is_cut = false;
};

template <class Memory>
class FrameReader {
 public:
  // `code_type` is the address of PyCode_Type.
  FrameReader(const Layout& layout, uint64_t code_type, Memory& memory)
      : layout_(layout), code_type_(code_type), memory_(memory) {}

  // Calls on_frame(frame), without its `call`, from the innermost frame outwards, and on_call(call) after the frames of
  // each call. As in a traceback, frames that have not reached their first line are left out.
  template <class OnFrame, class OnCall>
  [[gnu::always_inline]] FoundFrames visit(uint64_t thread_state, uint32_t most, const OnFrame& on_frame,
                                           const OnCall& on_call) {
    uint64_t c_frame = layout_.c_frame != 0 ? word(thread_state + layout_.c_frame) : 0;
    const bool starts_in_c_frame = layout_.c_frame != 0 && layout_.linking != Linking::c_frame_each;
    if (layout_.c_frame != 0 && c_frame == 0) return {};
    uint64_t frame = word((starts_in_c_frame ? c_frame : thread_state) + layout_.innermost_frame);
    uint32_t count = 0;
    for (uint32_t steps = 0; frame != 0; frame = word(frame + layout_.outer_frame), ++steps) {
      if (count == most || steps == 4 * most) return {.count = count, .is_cut = true};
      if (is_entry_frame(frame)) {
        on_call(frame);
        continue;
      }
      // From 3.14 the low bits say how the reference is counted.
      const uint64_t code = word(frame + layout_.code) & ~uint64_t{3};
      if (RunningFrame found{}; code != 0 && word(code + kObjectType) == code_type_ && place(frame, code, found)) {
        on_frame(found);
        ++count;
      }
      if (!ends_call(frame)) continue;
      on_call(c_frame != 0 ? c_frame : kUnknownCall);
      if (c_frame != 0) c_frame = word(c_frame + layout_.outer_c_frame);
    }
    return {.count = count};
  }

  FoundFrames read(uint64_t thread_state, RunningFrame* frames, uint32_t capacity) {
    RunningFrame* next = frames;
    const auto on_call = [&](uint64_t call) {
      if (next != frames && next[-1].call == 0) next[-1].call = call;
    };
    return visit(
        thread_state, capacity, [&](const RunningFrame& frame) { *next++ = frame; }, on_call);
  }

 private:
  static constexpr uint8_t kOwnedByGenerator = 1, kFirstEntryOwner = 3;
  static constexpr uint64_t kEntryFlag = 68, kInstructionBytes = 2;

  uint64_t word(uint64_t address) { return memory_.template get<uint64_t>(address); }
  uint8_t byte(uint64_t address) { return memory_.template get<uint8_t>(address); }

  [[gnu::always_inline]] bool is_entry_frame(uint64_t frame) {
    return layout_.linking == Linking::entry_frames && byte(frame + layout_.owner) >= kFirstEntryOwner;
  }

  [[gnu::always_inline]] bool ends_call(uint64_t frame) {
    if (layout_.linking == Linking::entry_frames) return false;
    return layout_.linking != Linking::entry_flag || byte(frame + kEntryFlag) != 0;
  }

  [[gnu::always_inline]] bool place(uint64_t frame, uint64_t code, RunningFrame& found) {
    int64_t offset = 0;
    if (layout_.bytecode == 0) {
      offset = memory_.template get<int32_t>(frame + layout_.instruction);
      if (layout_.minor == 10) offset *= kInstructionBytes;
    } else {
      offset = static_cast<int64_t>(word(frame + layout_.instruction) - code - layout_.bytecode);
      const int64_t first = memory_.template get<int32_t>(code + layout_.first_traceable) * int64_t{kInstructionBytes};
      if (offset < first && byte(frame + layout_.owner) != kOwnedByGenerator) return false;
    }
    found = {.code = code, .instruction = offset < 0 ? 0 : static_cast<uint32_t>(offset) + 1, .call = 0};
    return true;
  }

  const Layout layout_;
  uint64_t code_type_;
  Memory& memory_;
};

// Some bytes that belong to a code object. Empty if they are not stored in the usual way, or are too many.
struct CodePart {
  uint64_t address = 0;
  uint32_t bytes = 0;
  uint32_t width = 1;  // of a character
};

struct CodeParts {
  static constexpr uint64_t kLongestText = 4096, kLongestTable = 4 << 20;
  CodePart name, file, line_table;
  uint32_t first_line = 0;
};

template <class Memory>
CodeParts read_code_parts(const Layout& layout, uint64_t code, Memory& memory) {
  const auto word = [&](uint64_t address) { return memory.template get<uint64_t>(address); };
  const auto text_at = [&](uint64_t field) -> CodePart {
    constexpr uint8_t kCompact = 0x20, kAscii = 0x40;
    const uint64_t text = word(code + field), length = word(text + kObjectLength);
    const auto state = memory.template get<uint8_t>(text + kStringState);
    const uint32_t width = state >> 2 & 7;
    if ((state & kCompact) == 0 || width == 0 || width > 4 || length > CodeParts::kLongestText) return {};
    return {.address = text + ((state & kAscii) != 0 ? layout.ascii_text : layout.other_text),
            .bytes = static_cast<uint32_t>(length) * width,
            .width = width};
  };
  CodeParts parts{.name = text_at(layout.name), .file = text_at(layout.file)};
  const uint64_t table = word(code + layout.line_table), length = word(table + kObjectLength);
  if (length > CodeParts::kLongestTable) return parts;
  parts.line_table = {.address = table + kBytesData, .bytes = static_cast<uint32_t>(length)};
  parts.first_line = memory.template get<uint32_t>(code + layout.first_line);
  return parts;
}

// Puts `count` Python frames, innermost first, among the native ones: each call's frames go just inside the native
// frame that runs them. It calls add_native(index) and add_python(frame), from the innermost frame outwards, while they
// return true. `native` has size(), and for each index from the innermost on, stack_pointer() and is_in_eval_loop().
template <class Native, class AddNative, class AddPython>
void interleave(const RunningFrame* frames, uint32_t count, const Native& native, const AddNative& add_native,
                const AddPython& add_python) {
  uint32_t next = 0;
  for (uint32_t first = 0, last = 0; first < count; first = ++last) {
    while (last + 1 < count && frames[last].call == 0) ++last;
    const uint64_t call = frames[last].call;
    // The frame that ran the previous Python frames is not also the one that runs these.
    if (first != 0 && next < native.size()) {
      if (!add_native(next)) return;
      ++next;
    }
    const auto runs_them = [&](uint32_t index) {
      if (call <= kUnknownCall) return native.is_in_eval_loop(index);
      return index + 1 == native.size() || native.stack_pointer(index + 1) > call;
    };
    for (; next < native.size() && !runs_them(next); ++next) {
      if (!add_native(next)) return;
    }
    for (uint32_t index = first; index <= last; ++index) {
      if (!add_python(frames[index])) return;
    }
  }
  while (next < native.size() && add_native(next)) ++next;
}

}  // namespace mprofiler::python
