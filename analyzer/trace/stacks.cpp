#include "analyzer/trace/stacks.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>

#include "analyzer/trace/names.h"
#include "analyzer/trace/object_types.h"
#include "logformat/log/heap_records.h"
#include "logformat/log/service_records.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

using logformat::FormatError;
using logformat::Frame;

// Real code stays far below these; they bound what a hostile trace can make one stack cost.
constexpr size_t kInlinedLimit = 256;
constexpr size_t kModulePathLimit = 4096;

// Sizes are exact, since the name also matches a site of another trace.
std::string name_of_size_class(uint64_t size) {
  if (size <= logformat::kLargestExactClass) return fmt::format("blocks of {} B", format_count(size));
  return fmt::format("blocks of {} to {} KiB", format_count(logformat::size_class_below(size) / kKiB),
                     format_count(size / kKiB));
}

// The location's function is the name of the type so far.
void name_object_class(uint64_t size, Location& location) {
  location.size_class = size;
  location.python_type = location.has_symbol ? location.function : kBufferType;
  location.function =
      fmt::format("{} of {} B", location.has_symbol ? location.function + " objects" : "Python's buffers", size);
  location.has_symbol = false;
}

std::string name_without_symbol(const Frame& frame, std::string_view module) {
  switch (frame.type) {
    case Frame::Type::code:
      return fmt::format("{}+{:#x}", base_name(module), frame.address);
    case Frame::Type::cut:
      return "[cut]";
    case Frame::Type::kernel:
      return "[kernel]";
    case Frame::Type::size_class:
      return name_of_size_class(frame.address);
    case Frame::Type::arena:
      return fmt::format("arena {}", frame.address);
    default:
      return "[unknown]";
  }
}

std::string name_of_mapping(const std::string& path) {
  const std::string name(absl::StripSuffix(path, " (deleted)"));
  if (name == "/dev/zero") return "[shared anonymous memory]";
  return name.starts_with('[') ? name : fmt::format("[{}]", base_name(name));
}

}  // namespace

bool Stacks::read_on(const logformat::LogReader& log, uint32_t since, std::span<const logformat::Process> processes) {
  using namespace logformat;
  constexpr uint16_t kKinds[] = {Module::kKind, Frame::kKind, StackNode::kKind, Symbol::kKind, MappingName::kKind};
  if (since != 0) {
    if (std::ranges::all_of(kKinds, [&](uint16_t kind) { return log.chunks(kind, since).empty(); })) return false;
    remove_stand_ins();
  }
  for (const Module& module : log.load<Module>(since)) {
    modules_.push_back({.path = printable(std::string_view(module.path).substr(0, kModulePathLimit)),
                        .build_id = printable(module.build_id)});
  }
  for (const MappingName& name : log.load<MappingName>(since)) {
    names_.push_back(printable(std::string_view(name.text).substr(0, kModulePathLimit)));
  }
  append(frames_, log.load<Frame>(since));
  append(nodes_, log.load<StackNode>(since));
  for (const Frame& frame : frames_) {
    if (frame.type == Frame::Type::code && index_of(frame.module) >= modules_.size()) {
      throw FormatError("a frame names an unknown module");
    }
  }
  check_nodes();
  name_frames(log, since, processes);
  add_stand_ins();
  return true;
}

// Each is the last entry of all four tables.
void Stacks::remove_stand_ins() {
  while (count() > first_stand_in_) {
    nodes_.pop_back();
    frames_.pop_back();
    frame_locations_.pop_back();
    locations_.pop_back();
  }
}

void Stacks::add_stand_ins() {
  const auto add = [&](std::string name) {
    frame_locations_.push_back({static_cast<LocationId>(locations_.size())});
    locations_.push_back({.function = std::move(name), .is_stand_in = true});
    nodes_.push_back(
        {.caller_distance = static_cast<uint32_t>(count()), .frame = static_cast<FrameId>(frames_.size())});
    frames_.push_back({.type = Frame::Type::unknown});
  };
  first_stand_in_ = count();
  for (const char* name : {"[stacks]", "[allocator]", "[anonymous mappings]", "[static data]", "[mprofiler]"})
    add(name);
  for (const std::string& name : names_) add(name_of_mapping(name));
}

void Stacks::check_nodes() const {
  std::vector<uint16_t> depths(count());
  for (size_t id = 1; id < count(); ++id) {
    const logformat::StackNode& node = nodes_[id - 1];
    if (node.caller_distance == 0 || node.caller_distance > id || index_of(node.frame) >= frames_.size()) {
      throw FormatError("a stack names an unknown caller or frame");
    }
    depths[id] = depths[id - node.caller_distance] + 1;
    if (depths[id] > logformat::limits::kStackFrames + 1) throw FormatError("a stack is over the depth limit");
  }
}

void Stacks::name_frames(const logformat::LogReader& log, uint32_t since,
                         std::span<const logformat::Process> processes) {
  absl::flat_hash_map<std::string_view, bool> is_allocator_library;
  for (const logformat::Process& process : processes) {
    // The C library and an executable with its own malloc hold much besides the allocator.
    if (process.allocator != "glibc" && process.allocator_path != process.executable) {
      is_allocator_library[process.allocator_path] = !process.allocator_path.empty();
    }
  }

  absl::flat_hash_map<std::tuple<std::string, std::string, uint32_t, uint32_t, std::string>, LocationId> known;
  for (uint32_t id = 0; id < locations_.size(); ++id) {
    const Location& old = locations_[id];
    known[{old.function, old.file, old.line, old.column, old.module}] = LocationId{id};
  }
  const auto intern = [&](const Frame& frame, const logformat::SourceLocation& source) {
    const std::string_view module =
        frame.type == Frame::Type::code ? std::string_view(modules_[index_of(frame.module)].path) : "";
    Location location{.function = printable(source.function),
                      .file = printable(source.file),
                      .line = source.line,
                      .column = source.column,
                      .module = std::string(module),
                      .has_symbol = !source.function.empty(),
                      .in_kernel = frame.type == Frame::Type::kernel};
    if (frame.type == Frame::Type::size_class) location.size_class = frame.address;
    location.is_python = frame.type == Frame::Type::python;
    if (frame.type == Frame::Type::object_class) name_object_class(frame.address, location);
    if (frame.type == Frame::Type::arena) location.arena = frame.address;
    if (!location.has_symbol && location.python_type.empty()) location.function = name_without_symbol(frame, module);
    const auto [entry, added] =
        known.try_emplace({location.function, location.file, location.line, location.column, location.module},
                          static_cast<LocationId>(locations_.size()));
    if (added) {
      location.in_allocator =
          is_allocator_library[module] || (!location.is_python && is_allocator_function(location.function));
      locations_.push_back(std::move(location));
    }
    return entry->second;
  };
  intern({.type = Frame::Type::unknown}, {});

  frame_locations_.resize(frames_.size());
  log.for_each<logformat::Symbol>(
      [&](const logformat::Symbol& symbol) {
        if (index_of(symbol.frame) >= frames_.size()) throw FormatError("a symbol names an unknown frame");
        std::vector<LocationId>& ids = frame_locations_[index_of(symbol.frame)];
        ids.clear();
        for (const logformat::SourceLocation& source : symbol.locations) {
          if (ids.size() < kInlinedLimit) ids.push_back(intern(frames_[index_of(symbol.frame)], source));
        }
      },
      since);
  for (size_t frame = 0; frame < frames_.size(); ++frame) {
    if (frame_locations_[frame].empty()) frame_locations_[frame] = {intern(frames_[frame], {})};
  }
}

std::vector<LocationId> Stacks::expand(StackId stack, Leaf leaf) const {
  std::vector<LocationId> ids;
  for (; stack != StackId::none; stack = caller_of(stack)) {
    for (const LocationId id : locations_of(frame_of(stack))) ids.push_back(id);
  }
  if (leaf == Leaf::caller_of_allocator) {
    ids.erase(ids.begin(), std::ranges::find_if(ids, [&](LocationId id) { return !location(id).in_allocator; }));
  }
  if (ids.empty()) ids.push_back(LocationId::unknown);
  return ids;
}

}  // namespace mprofiler::analyzer
