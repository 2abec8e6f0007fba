// Which CPython a module holds, and where its structures keep what is read of them. The offsets are those of the
// headers of each minor version, which do not move within it.
#pragma once

#include <cstdint>

namespace mprofiler::python {

// How the thread state leads to the frames, and how a frame shows which native call of the interpreter runs it.
enum class Linking : uint8_t {
  one_call_each,  // 3.9: every frame has a call of its own
  c_frame_each,   // 3.10: and that call keeps a "C frame" on its stack
  entry_flag,     // 3.11: a call runs many frames, and the outermost of them has a flag
  entry_frames,   // from 3.12: a call puts an empty frame on its own stack, and links it in
};

struct Layout {
  uint8_t minor;
  Linking linking;
  // In a thread state. `c_frame` is 0 if there is none, and otherwise `innermost_frame` may be an offset in that.
  uint8_t thread_id, c_frame, innermost_frame;
  uint8_t outer_c_frame;
  // In a frame. Up to 3.10 the instruction is a number, and from 3.11 an address.
  uint8_t outer_frame, code, instruction, owner;
  // In a code object.
  uint8_t file, name, first_line, line_table, first_traceable, bytecode;
  // Where the characters of a string start.
  uint8_t ascii_text, other_text;
};

// clang-format off
constexpr Layout kLayouts[] = {
    {.minor = 9, .linking = Linking::one_call_each, .thread_id = 176, .innermost_frame = 24,
     .outer_frame = 24, .code = 32, .instruction = 104,
     .file = 104, .name = 112, .first_line = 40, .line_table = 120, .ascii_text = 48, .other_text = 72},
    {.minor = 10, .linking = Linking::c_frame_each, .thread_id = 176, .c_frame = 48, .innermost_frame = 24,
     .outer_c_frame = 8, .outer_frame = 24, .code = 32, .instruction = 96,
     .file = 104, .name = 112, .first_line = 40, .line_table = 120, .ascii_text = 48, .other_text = 72},
    {.minor = 11, .linking = Linking::entry_flag, .thread_id = 152, .c_frame = 56, .innermost_frame = 8,
     .outer_c_frame = 16, .outer_frame = 48, .code = 32, .instruction = 56, .owner = 69,
     .file = 112, .name = 120, .first_line = 72, .line_table = 136, .first_traceable = 168, .bytecode = 184,
     .ascii_text = 48, .other_text = 72},
    {.minor = 12, .linking = Linking::entry_frames, .thread_id = 136, .c_frame = 56, .innermost_frame = 0,
     .outer_frame = 8, .code = 0, .instruction = 56, .owner = 70,
     .file = 112, .name = 120, .first_line = 68, .line_table = 136, .first_traceable = 176, .bytecode = 192,
     .ascii_text = 40, .other_text = 56},
    {.minor = 13, .linking = Linking::entry_frames, .thread_id = 152, .innermost_frame = 72,
     .outer_frame = 8, .code = 0, .instruction = 56, .owner = 70,
     .file = 112, .name = 120, .first_line = 68, .line_table = 136, .first_traceable = 184, .bytecode = 200,
     .ascii_text = 40, .other_text = 56},
    {.minor = 14, .linking = Linking::entry_frames, .thread_id = 152, .innermost_frame = 72,
     .outer_frame = 8, .code = 0, .instruction = 56, .owner = 74,
     .file = 112, .name = 120, .first_line = 68, .line_table = 136, .first_traceable = 192, .bytecode = 208,
     .ascii_text = 40, .other_text = 56},
    {.minor = 15, .linking = Linking::entry_frames, .thread_id = 176, .innermost_frame = 72,
     .outer_frame = 8, .code = 0, .instruction = 56, .owner = 74,
     .file = 112, .name = 120, .first_line = 68, .line_table = 136, .first_traceable = 192, .bytecode = 208,
     .ascii_text = 40, .other_text = 56}};
// clang-format on

// These are the same in all of those versions.
constexpr uint64_t kObjectType = 8, kObjectLength = 16, kBytesData = 32, kStringState = 32;
constexpr uint64_t kTypeName = 24, kTypeDeallocator = 48, kTypeFlags = 168;

// pymalloc serves requests of 1 to this many bytes, in steps of kObjectAlignment, and passes the others on to malloc.
constexpr uint64_t kLargestObject = 512, kObjectAlignment = 16;

constexpr const Layout* layout_of(uint64_t minor) {
  for (const Layout& layout : kLayouts) {
    if (layout.minor == minor) return &layout;
  }
  return nullptr;
}

// Every CPython exports this.
constexpr char kMarker[] = "Py_GetVersion";

// Why less than everything is recorded of an interpreter.
enum class Obstacle : uint8_t {
  none,
  too_old,
  too_new,
  prerelease,
  free_threaded,
  debug_build,
  other_allocator,
  hooks_removed
};

struct Release {
  const Layout* layout = nullptr;  // null if there is an obstacle
  Obstacle obstacle = Obstacle::none;
};

// `find(name)` gives the address of one of the module's exports, or 0. `read_word(address)` reads its constants.
template <class Find, class ReadWord>
Release identify_release(const Find& find, const ReadWord& read_word) {
  if (find("_Py_DecRefShared") != 0) return {.obstacle = Obstacle::free_threaded};
  if (find("_Py_NegativeRefcount") != 0) return {.obstacle = Obstacle::debug_build};
  const uint64_t constant = find("Py_Version");
  if (constant == 0) {
    // Before 3.11, the version shows in the functions that it added.
    if (find("PyCMethod_New") == 0) return {.obstacle = Obstacle::too_old};
    return {.layout = layout_of(find("Py_NewRef") != 0 ? 10 : 9)};
  }
  constexpr uint64_t kReleaseCandidate = 0xc;
  const uint64_t version = read_word(constant);
  const Layout* layout = version >> 24 == 3 ? layout_of(version >> 16 & 0xff) : nullptr;
  if (layout == nullptr) return {.obstacle = Obstacle::too_new};
  if ((version >> 4 & 0xf) < kReleaseCandidate) return {.obstacle = Obstacle::prerelease};
  return {.layout = layout};
}

}  // namespace mprofiler::python
