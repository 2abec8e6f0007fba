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

// None of the `steps` may be in `branches_`. So each either follows its caller, or is new.
StackId StackInterner::descend(StackId caller, std::span<StackPath::Step> steps) {
  new_nodes_.clear();
  for (auto& [hash, frame, id] : steps) {
    const uint32_t follower = index_of(caller) + 1, next = hashes_.size();
    if (frame == StackPath::kLeftOut) {
      id = caller;
    } else if (follower < next && hashes_[follower] == hash) {
      id = static_cast<StackId>(follower);
    } else {
      id = static_cast<StackId>(next);
      hashes_.push_back(hash);
      if (next != follower) branches_.emplace(hash, id);
      new_nodes_.push_back({next - index_of(caller), frame});
    }
    caller = id;
  }
  if (!new_nodes_.empty()) log_.add_all(new_nodes_);
  if (keeps_for_printing_) node_list_.insert(node_list_.end(), new_nodes_.begin(), new_nodes_.end());
  return caller;
}

StackId StackInterner::push(StackId caller, FrameId frame) {
  const std::lock_guard lock(mutex_);
  StackPath::Step step{StackPath::extend(hashes_[index_of(caller)], frame), frame};
  const auto branch = branches_.find(step.hash);
  return branch != branches_.end() ? branch->second : descend(caller, {&step, 1});
}

// A new stack mostly differs from a known one in a few inner frames, so the search goes outwards.
StackId StackInterner::id_of(StackPath& path) {
  const std::lock_guard lock(mutex_);
  const std::span steps(path.steps_);
  for (size_t known = steps.size(); known > 0; --known) {
    StackPath::Step& step = steps[known - 1];
    if (const auto branch = branches_.find(step.hash); branch != branches_.end()) step.id = branch->second;
    if (step.id != StackId::none) return descend(step.id, steps.subspan(known));
  }
  return descend(StackId::none, steps);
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
