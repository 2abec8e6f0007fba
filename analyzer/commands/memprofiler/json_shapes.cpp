#include "analyzer/commands/memprofiler/json_shapes.h"

#include <fmt/core.h>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

// As short as it goes, with a digit after the point: 0.0, 0.12, 1.0.
std::string ratio_text(uint32_t ten_thousandths) {
  std::string text = std::to_string(10 * RoundedRatios::kOne + ten_thousandths);
  text[0] = text[1];
  text[1] = '.';
  while (text.size() > 3 && text.back() == '0') text.pop_back();
  return text;
}

struct FlameNode {
  std::string_view name;
  uint64_t count = 0;
  std::vector<uint32_t> children;
};

// Without recursion, since a stack can be thousands of frames deep.
void write_flame_nodes(JsonWriter& json, const std::vector<FlameNode>& nodes) {
  std::vector<std::pair<uint32_t, size_t>> open;  // a node, and how many of its children are written
  const auto begin = [&](uint32_t id) {
    const double share = id == 0 ? 1 : static_cast<double>(nodes[id].count) / static_cast<double>(nodes[0].count);
    json.open({{"name", nodes[id].name}, {"id", id}, {"value", json_number(std::round(share * 100'000) / 100)}});
    json.key("children").open(Json::array());
    open.emplace_back(id, 0);
  };
  for (begin(0); !open.empty();) {
    auto& [id, written] = open.back();
    if (written == nodes[id].children.size()) {
      json.close().close();
      open.pop_back();
    } else {
      begin(nodes[id].children[written++]);
    }
  }
}

}  // namespace

Range offsets_of(const JournalEntry& entry, uint64_t brk_base) {
  const auto [low, high] = std::minmax(entry.start, entry.end);
  return low < brk_base ? Range{} : Range{low - brk_base, high - brk_base};
}

bool in_focus(Range offsets, const FocusRegions& focus) {
  if (focus.empty()) return true;
  const auto region = std::ranges::upper_bound(focus, offsets.start, {}, &Range::end);
  return region != focus.end() && !region->within(offsets).empty();
}

JsonShapes::JsonShapes(const BrkRun& run, const Stacks& stacks, size_t depth)
    : run_(&run), stacks_(&stacks), depth_(depth) {
  paths_[StackId::none] = "[]";
  for (const auto& entry : run.entries_by_stack) paths_[entry.first] = json_line(frames_of(entry.first));
}

std::vector<LocationId> JsonShapes::frames_of(StackId stack) const {
  std::vector<LocationId> frames = stacks_->expand(stack);
  frames.resize(std::min(frames.size(), depth_));
  return frames;
}

uint64_t JsonShapes::bytes_per_event() const {
  constexpr uint64_t kWithoutPath = 200;
  uint64_t path_bytes = 0;
  for (const auto& [stack, count] : run_->entries_by_stack) path_bytes += count * (paths_.at(stack).size() - 2);
  return kWithoutPath + path_bytes / std::max<uint64_t>(run_->journal.size(), 1);
}

void JsonShapes::write_frames(JsonWriter& json) const {
  json.open();
  for (uint32_t id = 0; id < stacks_->location_count(); ++id) {
    const Location& location = stacks_->location(LocationId{id});
    const std::string& file = location.file.empty() ? location.module : location.file;
    json.key(std::to_string(id));
    json.add({{"file", file}, {"func", location.function}, {"line", location.line}, {"col", location.column}});
  }
  json.close();
}

void JsonShapes::write_fragmentation(JsonWriter& json) const {
  json.open(Json::array());
  for (uint64_t index = 0; index < run_->journal.size(); ++index) {
    const JournalEntry entry = run_->journal.at(index);
    json.add_encoded(fmt::format(R"({{"timestamp":{},"fragmentation_ratio":{},"free_ratio":{}}})", entry.time,
                                 ratio_text(entry.ratios.fragmentation), ratio_text(entry.ratios.free)));
  }
  json.close();
}

// There are millions of these rows, and they hold no text from the trace. The JSON library takes three times as long.
std::string JsonShapes::event_row(const JournalEntry& entry, const EventSelection& selection) const {
  constexpr const char* kOperations[] = {"alloc", "free", "brk"};
  const uint64_t base = run_->brk_base;
  const std::string range = entry.start >= base ? fmt::format("{}-{}", entry.start - base, entry.end - base)
                                                : fmt::format("{:#x}-{:#x}", entry.start, entry.end);
  std::string row = fmt::format(R"({{"time":{},"operation":"{}","range":"{}","size":{},"callstack_path":{})",
                                entry.time, kOperations[static_cast<size_t>(entry.operation)], range,
                                static_cast<int64_t>(entry.end - entry.start), paths_.at(entry.stack));
  if (entry.other_time != JournalEntry::kNever && entry.other_time <= selection.known_until) {
    row += fmt::format(R"(,"{}":{})", entry.operation == JournalEntry::Operation::free ? "alloc_at" : "free_at",
                       entry.other_time);
  }
  if (!selection.with_ratios) return row + '}';
  return row + fmt::format(R"(,"fragmentation_ratio":{},"free_ratio":{},"impact_score":{}}})",
                           ratio_text(entry.ratios.fragmentation), ratio_text(entry.ratios.free),
                           ratio_text((entry.ratios.impact() + RoundedRatios::kOne / 2) / RoundedRatios::kOne));
}

void JsonShapes::write_events(JsonWriter& json, const EventSelection& selection) const {
  json.open(Json::array());
  for (uint64_t index = selection.indexes.start; index < selection.indexes.end; ++index) {
    const JournalEntry entry = run_->journal.at(index);
    if (selection.only_brk && entry.operation != JournalEntry::Operation::brk) continue;
    if (!in_focus(offsets_of(entry, run_->brk_base), selection.focus)) continue;
    json.add_encoded(event_row(entry, selection));
  }
  json.close();
}

void JsonShapes::write_flame(JsonWriter& json) const {
  std::vector<std::string> names(stacks_->location_count());
  std::vector<FlameNode> nodes{{"root"}};
  absl::flat_hash_map<std::pair<uint32_t, std::string_view>, uint32_t> children;
  for (const auto& [stack, count] : std::map(run_->entries_by_stack.begin(), run_->entries_by_stack.end())) {
    std::vector<LocationId> frames = frames_of(stack);
    std::ranges::reverse(frames);
    uint32_t node = 0;
    nodes[0].count += count;
    for (const LocationId frame : frames) {
      std::string& name = names[index_of(frame)];
      if (name.empty()) {
        const Location& location = stacks_->location(frame);
        name = fmt::format("{} ({}:{})", location.function,
                           base_name(location.file.empty() ? location.module : location.file), location.line);
      }
      const auto [child, added] = children.try_emplace({node, name}, nodes.size());
      if (added) nodes[node].children.push_back(child->second);
      if (added) nodes.push_back({name});
      node = child->second;
      nodes[node].count += count;
    }
  }
  write_flame_nodes(json, nodes);
}

void JsonShapes::write_layout(JsonWriter& json, const BrkHeap& heap, const Json& timestamp, const FocusRegions& focus) {
  const Json summary = {{"total_memory", heap.total()},
                        {"free_memory", heap.total() - heap.used()},
                        {"used_memory", heap.used()},
                        {"largest_free_fragment_size", heap.largest_gap()},
                        {"free_fragments_count", heap.gap_count()},
                        {"used_fragments_count", heap.block_count()}};
  json.open({{"timestamp", timestamp}, {"summary", summary}}).key("focus_regions").open(Json::array());
  for (const Range region : focus) json.add({region.start, region.end});
  json.close().key("memory_segments").open(Json::array());
  uint64_t reached = 0;  // 0 until there is a fragment
  const auto add = [&](Range fragment, bool used) {
    if (fragment.end == reached) return;  // it overlaps two regions
    if (reached == 0 || fragment.start != reached) {
      if (reached != 0) json.close().close();
      json.open({{"start_addr", fragment.start}}).key("fragments").open(Json::array());
    }
    json.add_encoded(fmt::format("[{},{}]", fragment.end, used ? 1 : 0));
    reached = fragment.end;
  };
  for (const Range region : focus.empty() ? FocusRegions{{0, UINT64_MAX}} : focus) heap.for_each_fragment(region, add);
  if (reached != 0) json.close().close();
  json.close().close();
}

}  // namespace mprofiler::analyzer
