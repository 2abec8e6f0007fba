#include "tracer/symbols/stack_interner.h"

#include <fmt/core.h>

#include "logformat/support/text.h"
#include "tracer/symbols/symbolizer.h"

namespace mprofiler::tracer {

using logformat::Frame;
using logformat::FrameId;
using logformat::StackId;

FrameId StackInterner::intern(const Frame& frame, const ModuleFile* module, bool& is_new) {
  const std::lock_guard lock(mutex_);
  const uint64_t origin = uint64_t{index_of(frame.module)} << 8 | static_cast<uint8_t>(frame.type);
  const auto [entry, was_added] = frames_.try_emplace({origin, frame.address});
  is_new = was_added;
  if (!is_new) return entry->second;
  if (keeps_for_printing_) frame_list_.emplace_back(frame, module);
  return entry->second = static_cast<FrameId>(log_.add(frame));
}

FrameId StackInterner::code_frame(const ModuleFile& module, uint64_t address) {
  bool is_new = false;
  const FrameId id = intern({.module = module.id, .address = address}, &module, is_new);
  if (is_new) symbolizer_.request(id, &module, address);
  return id;
}

FrameId StackInterner::kernel_frame(uint64_t address) {
  bool is_new = false;
  const FrameId id = other_frame(Frame::Type::kernel, address, &is_new);
  if (is_new) symbolizer_.request(id, nullptr, address);
  return id;
}

FrameId StackInterner::other_frame(Frame::Type type, uint64_t address, bool* is_new) {
  bool unused = false;
  return intern({.type = type, .address = address}, nullptr, is_new != nullptr ? *is_new : unused);
}

FrameId StackInterner::generated_frame(pid_t pid, uint64_t address) {
  bool is_new = false;
  return intern({.type = Frame::Type::unknown, .module = static_cast<logformat::ModuleId>(pid), .address = address},
                nullptr, is_new);
}

FrameId StackInterner::named_frame(const Frame& frame, const logformat::SourceLocation& location) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] =
      named_frames_.try_emplace({frame.type, frame.address, location.function, location.file, location.line});
  if (!is_new) return entry->second;
  entry->second = static_cast<FrameId>(log_.add(frame));
  log_.add(logformat::Symbol{entry->second, {location}});
  if (keeps_for_printing_) {
    frame_list_.emplace_back(frame, nullptr);
    names_[entry->second] = location;
  }
  return entry->second;
}

StackId StackInterner::add_node(StackId caller, FrameId frame, uint64_t hash) {
  const auto id = static_cast<StackId>(hashes_.size());
  hashes_.push_back(hash);
  stacks_.emplace(hash, id);
  const logformat::StackNode node{index_of(id) - index_of(caller), frame};
  log_.add(node);
  if (keeps_for_printing_) node_list_.push_back(node);
  return id;
}

StackId StackInterner::push(StackId caller, FrameId frame) {
  const std::lock_guard lock(mutex_);
  const uint64_t hash = StackPath::extend(hashes_[index_of(caller)], frame);
  const auto known = stacks_.find(hash);
  return known != stacks_.end() ? known->second : add_node(caller, frame, hash);
}

// A new stack mostly differs from a known one in a few inner frames, so the search goes outwards.
StackId StackInterner::id_of(const StackPath& path) {
  constexpr size_t kLookahead = 6;
  const std::lock_guard lock(mutex_);
  const auto& steps = path.steps_;
  StackId id = StackId::none;
  size_t known = steps.size();
  for (size_t fetched = known; known > 0; --known) {
    while (fetched > 0 && known - fetched < kLookahead) stacks_.prefetch(steps[--fetched].hash);
    if (const auto found = stacks_.find(steps[known - 1].hash); found != stacks_.end()) {
      id = found->second;
      break;
    }
  }
  for (const StackPath::Step& step : std::span(steps).subspan(known)) {
    if (step.frame) id = add_node(id, *step.frame, step.hash);
  }
  return id;
}

std::vector<std::string> StackInterner::describe(StackId stack) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> lines;
  for (uint32_t id = index_of(stack); id != 0; id -= node_list_[id - 1].caller_distance) {
    const auto& [frame, module] = frame_list_[index_of(node_list_[id - 1].frame)];
    const auto named = names_.find(node_list_[id - 1].frame);
    if (module == nullptr && named == names_.end()) {
      lines.push_back(frame.type == Frame::Type::cut ? "[cut]" : fmt::format("{:#x}", frame.address));
      continue;
    }
    const auto locations = module != nullptr ? symbolizer_.resolve(*module, frame.address) : std::vector{named->second};
    if (locations.empty()) lines.push_back(printable(fmt::format("{}+{:#x}", module->record.path, frame.address)));
    for (const logformat::SourceLocation& at : locations) {
      lines.push_back(
          printable(at.file.empty() ? at.function : fmt::format("{} at {}:{}", at.function, at.file, at.line)));
    }
  }
  return lines;
}

}  // namespace mprofiler::tracer
