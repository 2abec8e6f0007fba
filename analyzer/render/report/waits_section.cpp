// The report's thread lanes, wait graph and table. analyzer/page/sections/waits_data.ts has the shape of the JSON.
#include "analyzer/render/json_writer.h"
#include "analyzer/render/report/page_json.h"
#include "analyzer/render/waits/wait_output.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kMostLanes = 48, kMostListedGroups = 40, kMostSlices = 1000;

// Cuts the recording into slices of equal length, and sums up the busiest threads' times in each.
class ThreadLanes {
 public:
  ThreadLanes(const WaitNames& names, size_t max_bytes) : names_(names), tally_(names.tally()) {
    std::vector<ThreadTimes> threads = tally_.busiest_threads();
    threads.resize(std::min(threads.size(), kMostLanes));
    constexpr size_t kBytesPerSlice = 16;
    slices_ = std::clamp<size_t>(max_bytes / 2 / kBytesPerSlice / std::max<size_t>(threads.size(), 1), 10, kMostSlices);
    slice_length_ = tally_.duration() / slices_ + 1;
    for (const logformat::ThreadTimes& times : threads) lanes_[times.thread].resize(slices_);
    names.waits().for_each_interval([this](const logformat::WaitInterval& interval) { add(interval); });
  }

  void add_members(Json& json) const {
    std::map<ResourceId, size_t> resources;
    std::vector<std::pair<std::pair<WaitProcessId, uint32_t>, WaitThreadId>> order;
    order.reserve(lanes_.size());
    for (const auto& [id, slices] : lanes_)
      order.push_back({{names_.waits().thread(id).process, names_.waits().thread(id).tid}, id});
    std::ranges::sort(order);
    json["start"] = tally_.from;
    json["sliceLength"] = slice_length_;
    json["threadCount"] = tally_.threads.size();
    json["lanes"] = Json::array();
    for (const auto& [place, id] : order) json["lanes"].push_back(lane_json(id, resources));
    Json list(resources.size(), Json());
    for (const auto& [id, index] : resources) {
      list[index] = std::vector<std::string>{kind_of(names_.waits().resource(id)), names_.exact(id)};
    }
    json["resources"] = std::move(list);
  }

 private:
  struct Slice {
    double running = 0, runnable = 0, waiting = 0, longest = 0;
    ResourceId resource{};  // of the longest wait
  };

  void add(const logformat::WaitInterval& interval) {
    if (interval.end == interval.start) return;
    absl::flat_hash_map<std::pair<WaitThreadId, ResourceId>, uint64_t> waited;
    for (const WaitRow& row : interval.waits) waited[{row.thread, row.resource}] += row.time;
    const auto spread = [&](WaitThreadId thread, const auto& add_share) {
      const auto lane = lanes_.find(thread);
      if (lane == lanes_.end()) return;
      const uint64_t start = interval.start - tally_.from, end = interval.end - tally_.from;
      for (size_t index = start / slice_length_; index < slices_ && index * slice_length_ < end; ++index) {
        const uint64_t overlap = std::min(end, (index + 1) * slice_length_) - std::max(start, index * slice_length_);
        add_share(lane->second[index], static_cast<double>(overlap) / static_cast<double>(end - start));
      }
    };
    for (const logformat::ThreadTimes& times : interval.threads) {
      spread(times.thread, [&](Slice& slice, double share) {
        slice.running += share * times.running;
        slice.runnable += share * times.runnable;
        slice.waiting += share * (times.sleeping + times.blocked);
      });
    }
    for (const auto& entry : waited) {
      spread(entry.first.first, [&](Slice& slice, double share) {
        const std::pair candidate(share * entry.second, entry.first.second);
        std::tie(slice.longest, slice.resource) = std::max(std::pair(slice.longest, slice.resource), candidate);
      });
    }
  }

  Json lane_json(WaitThreadId id, std::map<ResourceId, size_t>& resources) const {
    std::vector<uint64_t> numbers;
    for (const Slice& slice : lanes_.at(id)) {
      for (const double time : {slice.running, slice.runnable, slice.waiting}) {
        numbers.push_back(std::min<uint64_t>(to_count(100 * time / slice_length_), 100));
      }
      numbers.push_back(resources.try_emplace(slice.resource, resources.size()).first->second);
    }
    const logformat::WaitThread& thread = names_.waits().thread(id);
    return {
        {"name", thread.name}, {"tid", thread.tid}, {"pid", names_.waits().process_of(id).pid}, {"slices", numbers}};
  }

  const WaitNames& names_;
  const WaitTally& tally_;
  size_t slices_ = 0;
  uint64_t slice_length_ = 1;
  std::map<WaitThreadId, std::vector<Slice>> lanes_;
};

std::set<std::string> process_labels(const std::set<WaitProcessId>& processes, const WaitTrace& waits) {
  constexpr size_t kMostLabels = 4;
  std::set<std::string> labels;
  for (const WaitProcessId id : processes) {
    const bool is_discovered = waits.process(id).role == logformat::WaitProcess::Role::discovered;
    if (labels.size() < kMostLabels) labels.insert(waits.process(id).name + (is_discovered ? " (discovered)" : ""));
  }
  return labels;
}

Json wait_group_json(const WaitGroup& group, const WaitTrace& waits) {
  constexpr size_t kMostTexts = 4;
  const auto first_of = [](const RankedTexts& texts) {
    return RankedTexts(texts.begin(), texts.begin() + std::min(texts.size(), size_t{kMostTexts}));
  };
  std::set<WaitProcessId> processes;
  for (const WaitThreadId thread : group.threads) processes.insert(waits.thread(thread).process);
  Json json;
  json["threads"] = group.threads.size() == 1 ? group.who : group.key.threads;
  json["kind"] = group.key.kind;
  json["resource"] = group.what;
  json["time"] = group.amount.time;
  json["sentence"] = wait_sentence(group, waits);
  json["processes"] = process_labels(processes, waits);
  json["peers"] = process_labels(group.peers, waits);
  json["wakers"] = first_of(group.wakers);
  json["callPaths"] = first_of(group.call_paths);
  return json;
}

}  // namespace

std::string waits_section_json(Analysis& analysis, size_t max_bytes) {
  if (!has_waits(analysis.trace())) return "";
  const WaitTrace waits(analysis.trace());
  const WaitTally tally = tally_waits(waits);
  const WaitNames names(analysis, waits, tally);
  const logformat::WaitMethod& method = waits.method();
  Json json = {{"source", method.source}, {"exact", method.exact}, {"missing", method.missing}};
  json["groups"] = Json::array();
  for (const WaitGroup& group : group_waits(names)) {
    if (json["groups"].size() < kMostListedGroups) json["groups"].push_back(wait_group_json(group, waits));
  }
  ThreadLanes(names, max_bytes).add_members(json);
  return json.dump();
}

}  // namespace mprofiler::analyzer
