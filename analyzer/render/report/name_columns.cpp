#include "analyzer/render/report/result_columns.h"

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kLongestName = 600;

class NameSelection {
 public:
  NameSelection(const Analysis& analysis, uint64_t allowance)
      : analysis_(&analysis),
        allowance_(allowance),
        locations_(analysis.stacks().location_count()),
        frames_(analysis.stacks().frames().size()),
        nodes_(analysis.stacks().count()),
        threads_(analysis.trace().threads().size()) {}

  bool complete() const { return complete_; }

  void take(SiteId site) {
    if (!locations_[index_of(site)] && has_room()) take_location(LocationId{index_of(site)});
  }

  void take(ThreadId thread) {
    if (threads_[index_of(thread)] || !has_room()) return;
    threads_[index_of(thread)] = true;
    spent_ += 8 + analysis_->trace().thread(thread).name.size();
  }

  // A stack that is too deep for what is left keeps its inner frames.
  void take(StackId stack) {
    constexpr uint64_t kNodeCost = 16;  // more than its bytes: nodes hardly compress, and take time to load
    const Stacks& stacks = analysis_->stacks();
    for (; stack != StackId::none && !nodes_[index_of(stack)] && has_room(); stack = stacks.caller_of(stack)) {
      nodes_[index_of(stack)] = true;
      spent_ += kNodeCost;
      const FrameId frame = stacks.frame_of(stack);
      if (frames_[index_of(frame)]) continue;
      frames_[index_of(frame)] = true;
      spent_ += 4 * stacks.locations_of(frame).size();
      for (const LocationId location : stacks.locations_of(frame)) take_location(location);
    }
  }

  void write(Part& part) const {
    const Stacks& stacks = analysis_->stacks();
    for_each_set(locations_, [&](uint32_t id) { write_location(part, id); });
    for_each_set(frames_, [&](uint32_t id) {
      const auto locations = stacks.locations_of(FrameId{id});
      part["frame.id"].add_near(id);
      part["frame.depth"].add(locations.size());
      for (const LocationId location : locations) part["frame.locations"].add_near(index_of(location));
    });
    PartColumn &ids = part["node.id"], &distances = part["node.distance"], &frames = part["node.frame"];
    for_each_set(nodes_, [&](uint32_t id) {
      ids.add_near(id);
      distances.add(id - index_of(stacks.caller_of(StackId{id})));
      frames.add(index_of(stacks.frame_of(StackId{id})));
    });
    for_each_set(threads_, [&](uint32_t id) {
      const ThreadInfo& thread = analysis_->trace().thread(ThreadId{id});
      part["thread.id"].add_near(id);
      part["thread.tid"].add_near(thread.tid);
      part["thread.name"].add_text(shortened_text(thread.name, kLongestName));
    });
  }

 private:
  template <class Visit>
  static void for_each_set(const std::vector<bool>& flags, const Visit& visit) {
    for (uint32_t id = 0; id < flags.size(); ++id) {
      if (flags[id]) visit(id);
    }
  }

  bool has_room() { return complete_ = spent_ < allowance_; }

  void take_location(LocationId id) {
    if (locations_[index_of(id)]) return;
    locations_[index_of(id)] = true;
    const Location& location = analysis_->stacks().location(id);
    spent_ += 16 + std::min(location.function.size(), kLongestName) + std::min(location.file.size(), kLongestName);
  }

  void write_location(Part& part, uint32_t id) const {
    const Location& location = analysis_->stacks().location(LocationId{id});
    part["location.id"].add_near(id);
    part["location.function"].add_text(shortened_text(location.function, kLongestName));
    const bool is_class = location.size_class != 0;
    part["location.short"].add_text(
        shortened_text(is_class ? location.function : short_function_name(location.function), kLongestName));
    part["location.file"].add_text(shortened_text(location.file, kLongestName));
    part["location.module"].add_text(shortened_text(base_name(location.module), kLongestName));
    part["location.line"].add(location.line);
    part["location.site"].add_near(index_of(analysis_->sites().at(LocationId{id})));
    part["location.allocator"].add(location.in_allocator ? 1 : 0);
    part["location.kernel"].add(location.in_kernel ? 1 : 0);
    part["location.bare"].add(location.is_bare_address() ? 1 : 0);
    part["location.library"].add(is_standard_library(location.function, location.file, location.module) ? 1 : 0);
  }

  const Analysis* analysis_;
  uint64_t allowance_, spent_ = 0;
  bool complete_ = true;
  std::vector<bool> locations_, frames_, nodes_, threads_;
};

}  // namespace

bool add_name_columns(Part& part, const Analysis& analysis, const std::vector<const UsedIds*>& lists,
                      uint64_t allowance) {
  NameSelection choice(analysis, allowance);
  choice.take(SiteId::unknown);
  bool more = true;
  for (size_t rank = 0; more && choice.complete(); ++rank) {
    more = false;
    const auto take_from = [&](const auto& ids) {
      if (rank >= ids.size()) return;
      choice.take(ids[rank]);
      more = true;
    };
    for (const UsedIds* list : lists) {
      take_from(list->sites);
      take_from(list->threads);
      take_from(list->stacks);
    }
  }
  choice.write(part);
  return choice.complete();
}

}  // namespace mprofiler::analyzer
