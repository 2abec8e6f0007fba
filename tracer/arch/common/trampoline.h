// Code that wraps a function of the target, and tells the tracer of each call by making a getpid system call.
//
// A breakpoint would be simpler, but kills the process if the tracer dies, and changes how it handles SIGTRAP. A
// trampoline only becomes a little slower than the function was. It keeps every register that the function keeps.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mprofiler::tracer {

// Room for one trampoline. It must lie within a jump's reach of its function and that function's data.
constexpr size_t kTrampolineBytes = 256;

struct TrampolinePlan {
  uint64_t function = 0;  // 0 for a trampoline that only reports
  std::string code;       // the function's bytes and a few beyond
  size_t size = 0;        // how many of them are the function's
  bool reports_before = false, reports_after = false;
  uint64_t usable_size = 0;  // if not 0, it is called on the result
  // No exception can pass through a trampoline. So for a function that may throw, this one is called, and only if
  // that gives null does the trampoline jump to the real one.
  uint64_t substitute = 0;
  bool swaps_arguments = false;  // for the substitute
  // It reports before the call and then jumps to the function, so it does not see the result.
  bool only_announces = false;
  // A detour reports nothing, and jumps to the shim.
  enum class Detour {
    none,
    with_data_in_frame,     // to `shim_entry`, as the shim's detour_entry.h expects it
    with_data_as_argument,  // to `shim_entry`, with `data` as the fifth argument
    through_slot,           // to the address that is stored at `data`
  };
  Detour detour = Detour::none;
  uint64_t shim_entry = 0, data = 0;
};

struct Trampoline {
  std::string code;
  std::string entry_jump;
  uint64_t entry = 0;
  uint64_t original = 0;  // calling this runs the function unwrapped
  // The thread's pc at each report, and the return address of the wrapped call.
  uint64_t before = 0, after = 0, inside = 0;
  // Where each of the function's first instructions now is, for threads that are stopped among them.
  std::vector<std::pair<uint64_t, uint64_t>> moved;
};

// Empty if the function's first instructions cannot be moved.
std::optional<Trampoline> build_trampoline(const TrampolinePlan& plan, uint64_t address);

// If `code` at `function` begins with a jump, where a trampoline there would keep the bytes that the jump replaced.
std::optional<uint64_t> find_backup(uint64_t function, std::string_view code);
constexpr size_t kBackupBytes = 16;
// The replaced bytes, if `backup` is one.
std::optional<std::string_view> read_backup(std::string_view backup);

// The top of the stack at a report.
struct ReportFrame {
  uint64_t saved[2], result;
  uint64_t fifth, fourth, third, second, first;  // arguments

  uint64_t argument(size_t index) const { return std::array{first, second, third, fourth, fifth}[index]; }
};
// The same at Trampoline::inside.
constexpr uint64_t kInsideFrameBytes = 40;

}  // namespace mprofiler::tracer
