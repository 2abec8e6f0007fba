// The stacks of a trace, with their symbols. Every index in here was checked, and all text is printable.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzer/trace/basics.h"
#include "logformat/log/log_reader.h"
#include "logformat/log/records.h"

namespace mprofiler::analyzer {

// Equal locations have equal ids.
enum class LocationId : uint32_t { unknown = 0 };

// A line of a function, which may have been inlined.
struct Location {
  std::string function;  // never empty: "libz.so.1+0x1a2b" without a symbol, "[unknown]", "[cut]"
  std::string file;      // may be empty
  uint32_t line = 0;
  uint32_t column = 0;
  std::string module;         // the path; may be empty
  bool has_symbol = false;    // `function` is a real name
  bool in_allocator = false;  // malloc, operator new, or anything in an allocator's own library
  bool in_kernel = false;
  bool is_python = false;
  // These stand in for the unknown stacks of blocks that a reading found.
  uint64_t size_class = 0;
  std::string python_type;  // if those are Python's objects
  std::optional<uint32_t> arena;
  bool is_stand_in = false;  // for memory that no recorded call made: "[libc.so.6]", "[stacks]"

  bool is_bare_address() const { return !has_symbol && !module.empty(); }
};

// Kinds of memory that have no call and no name of their own.
enum class StandIn : uint8_t { stacks, allocator, anonymous, data, profiler };

class Stacks {
 public:
  // Heap stacks end with the function that called the allocator. CPU samples need the allocator's frames too.
  enum class Leaf { caller_of_allocator, as_recorded };

  // Takes in the log's chunks from `since` on, and returns whether they changed anything. Stand-ins get new ids.
  bool read_on(const logformat::LogReader& log, uint32_t since, std::span<const logformat::Process> processes);

  // The locations of a stack, leaf first, with inlined functions. Never empty: StackId::none gives "[unknown]".
  std::vector<LocationId> expand(StackId stack, Leaf leaf = Leaf::caller_of_allocator) const;

  const Location& location(LocationId id) const { return locations_[index_of(id)]; }
  size_t location_count() const { return locations_.size(); }

  // Valid ids run from 0 (none) to count() - 1, and a caller's id is below its callee's.
  size_t count() const { return nodes_.size() + 1; }
  bool contains(StackId stack) const { return index_of(stack) < count(); }

  // Stacks of one frame, which follow those of the log. `name` is the index of a MappingName, below name_count().
  StackId stand_in(StandIn kind) const { return StackId{first_stand_in_ + static_cast<uint32_t>(kind)}; }
  StackId stand_in(uint32_t name) const { return StackId{static_cast<uint32_t>(count() - names_.size() + name)}; }
  const std::string& mapping_name(uint32_t name) const { return names_[name]; }
  size_t name_count() const { return names_.size(); }

  // These two need a stack other than none.
  FrameId frame_of(StackId stack) const { return nodes_[index_of(stack) - 1].frame; }
  StackId caller_of(StackId stack) const {
    return StackId{index_of(stack) - nodes_[index_of(stack) - 1].caller_distance};
  }

  // The innermost inlined function first; never empty.
  std::span<const LocationId> locations_of(FrameId frame) const { return frame_locations_[index_of(frame)]; }
  const std::vector<logformat::Frame>& frames() const { return frames_; }
  const std::vector<logformat::Module>& modules() const { return modules_; }

 private:
  void check_nodes() const;
  void name_frames(const logformat::LogReader& log, uint32_t since, std::span<const logformat::Process> processes);
  void add_stand_ins();
  void remove_stand_ins();

  std::vector<logformat::Module> modules_;
  std::vector<logformat::Frame> frames_;
  std::vector<logformat::StackNode> nodes_;
  std::vector<std::string> names_;
  uint32_t first_stand_in_ = 0;
  std::vector<Location> locations_;
  std::vector<std::vector<LocationId>> frame_locations_;
};

}  // namespace mprofiler::analyzer
