#include "analyzer/analysis/explanation.h"

#include "analyzer/analysis/forked_pages.h"
#include "analyzer/analysis/outside_heap.h"

namespace mprofiler::analyzer {
namespace {

// A forked child has all of its parent's blocks, but only those on its own pages need a look.
std::vector<Region> regions_within(const std::vector<Region>& regions, const RangeSet& pages) {
  std::vector<Region> parts;
  for (const Region& region : regions) {
    const size_t first = parts.size();
    pages.for_each(region.range, [&](Range run) {
      parts.push_back(region);
      parts.back().range = run;
      parts.back().has_top = false;
    });
    if (parts.size() == first || !region.has_top) continue;
    parts.back().range.end = region.range.end;
    parts.back().has_top = true;
  }
  return parts;
}

// Pages that nothing was written to count for whatever lies on them, and else for the allocator.
void claim_huge_pages(const HeapLayout& heap, const RangeSet& unused, const OutsideHeap& outside, const Stacks& stacks,
                      OutsideHeap::Take take) {
  RangeSet rest = unused;
  std::map<StackId, uint64_t> bytes;
  for (const Region& region : heap.regions) {
    uint64_t left = rest.remove(region.range);
    unused.for_each(region.range, [&](Range run) {
      for_each_extent(heap.blocks_at(run.start), run, [&](const Block& block, Range part) {
        bytes[block.stack] += part.size();
        left -= part.size();
      });
    });
    bytes[stacks.stand_in(StandIn::allocator)] += left;
  }
  const uint64_t unowned = outside.claim_anonymous(rest, [&](const Finding& part) { bytes[part.stack] += part.bytes; });
  bytes[stacks.stand_in(StandIn::anonymous)] += unowned;
  for (const auto& [stack, sum] : bytes) take({.cause = Cause::huge_pages, .bytes = sum, .stack = stack});
}

class Explainer {
 public:
  Explainer(Analysis& analysis, const ServiceMemory* memory, Whose whose)
      : analysis_(analysis), memory_(memory), whose_(whose), loader_(analysis.trace()), list_(analysis.sites()) {}

  // A relative must come before the processes that name it. `blame` is that of `heap`, or null.
  void add_process(HeapLayout heap, const Blame* blame, bool is_wanted) {
    const ProcessShare* share = memory_ != nullptr ? memory_->share_of(heap.process) : nullptr;
    const ProcessPages pages = share != nullptr ? loader_.load(*share) : ProcessPages();
    if (!heap.is_whole) take_pages_from_sample(heap, share);
    const ForkSide whole{heap, pages.shared};
    if (is_relative_of_any(heap.process)) relatives_.emplace(heap.process, whole);
    if (!is_wanted) return;

    list_.next_process();
    const auto take = [&](Finding part) { list_.add(std::move(part)); };
    const OutsideHeap outside(analysis_, whole.heap, pages,
                              share != nullptr ? find_runtime(analysis_.trace(), *share, pages) : std::nullopt);
    if (share != nullptr) {
      outside.claim_named(*share, take);
      leave_out_inherited(whole, *share, outside, heap);
    }
    leave_out_huge(pages, outside, heap);
    list_.add_unexplained(outside.claim_anonymous(heap.resident_outside_regions(), take));
    if (!heap.is_whole) return;
    const Allocator& allocator = analysis_.allocator_of(heap.process);
    const bool is_unchanged = blame != nullptr && heap.resident.bytes() == whole.heap.resident.bytes();
    const uint64_t time = heap.sample ? heap.sample->time : 0;
    const uint64_t peak_live = analysis_.overview().processes[index_of(heap.process)].largest_heap;
    list_.add_heap(is_unchanged ? *blame : assign_blame(heap, analysis_, time), peak_live, allocator,
                   allocator.purging(settings_of(heap)));
  }

  const FindingList& list() const { return list_; }

 private:
  Environment settings_of(const HeapLayout& heap) const {
    return analysis_.allocator_of(heap.process).settings_of(analysis_.trace().process(heap.process), heap);
  }

  bool is_relative_of_any(ProcessId process) const {
    return memory_ != nullptr && std::ranges::any_of(memory_->sample.processes, [&](const ProcessShare& share) {
             return share.relative != 0 && memory_->sample.processes[share.relative - 1].process == process;
           });
  }

  void take_pages_from_sample(HeapLayout& heap, const ProcessShare* share) const {
    heap.regions = {};
    heap.blocks = {};
    heap.objects = {};
    heap.space = {};
    heap.sample =
        share != nullptr && share->sample != 0 ? SampleStore(analysis_.trace()).load(share->sample - 1) : nullptr;
    heap.resident = heap.sample ? heap.sample->resident : RangeSet();
  }

  void leave_out_copied_variables(const ForkSide& whole, const ForkSide& relative, const OutsideHeap& outside,
                                  HeapLayout& heap) {
    RangeSet own = common_part(heap.resident_outside_regions(), relative.heap.resident);
    own.remove(whole.shared);
    RangeSet copied = own;
    outside.claim_static_data(own, [&](const Finding& part) {
      list_.add({.cause = Cause::copied_pages, .bytes = part.bytes, .stack = part.stack});
    });
    copied.remove(own);
    heap.resident.remove(copied);
  }

  // A page that is still shared counts for the relative if that has it, and else for the eldest that has it.
  void leave_out_shared(const ForkSide& whole, const ForkSide& relative, HeapLayout& heap) {
    heap.resident.remove(pages_still_shared(whole, relative));
    RangeSet& counted = shared_among_siblings_[relative.heap.process];
    const RangeSet shared = common_part(heap.resident, whole.shared);
    heap.resident.remove(common_part(shared, counted));
    shared.for_each(kAllAddresses, [&](Range run) { counted.add(run); });
  }

  void leave_out_inherited(const ForkSide& whole, const ProcessShare& share, const OutsideHeap& outside,
                           HeapLayout& heap) {
    if (share.relative == 0) return;
    const auto relative = relatives_.find(memory_->sample.processes[share.relative - 1].process);
    if (relative == relatives_.end()) return;
    const uint64_t family_size =
        1 + std::ranges::count(memory_->sample.processes, share.relative, &ProcessShare::relative);
    heap.resident.remove(claim_copied_pages(whole, share, relative->second, family_size, list_));
    leave_out_copied_variables(whole, relative->second, outside, heap);
    if (whose_ == Whose::service) leave_out_shared(whole, relative->second, heap);
    if (heap.resident.bytes() < whole.heap.resident.bytes()) heap.regions = regions_within(heap.regions, heap.resident);
  }

  void leave_out_huge(const ProcessPages& pages, const OutsideHeap& outside, HeapLayout& heap) {
    RangeSet unasked = common_part(pages.unused_huge, heap.resident);
    if (unasked.bytes() == 0) return;
    const RangeSet advised = common_part(pages.advised_huge, unasked);
    heap.resident.remove(unasked);
    unasked.remove(advised);
    claim_huge_pages(heap, unasked, outside, analysis_.stacks(), [&](Finding part) { list_.add(std::move(part)); });
    const std::string setting = analysis_.allocator_of(heap.process).huge_page_setting(settings_of(heap));
    claim_huge_pages(heap, advised, outside, analysis_.stacks(), [&](Finding part) {
      part.variety = setting.empty() ? Variety::asked_by_program : Variety::asked_by_allocator;
      part.name = setting;
      list_.add(std::move(part));
    });
  }

  Analysis& analysis_;
  const ServiceMemory* memory_;
  Whose whose_;
  ProcessPagesLoader loader_;
  FindingList list_;
  std::map<ProcessId, ForkSide> relatives_;
  std::map<ProcessId, RangeSet> shared_among_siblings_;  // by their relative
};

// Where each other process that matters was last sampled, ascending by process.
std::vector<Moment> moments_of_others(Analysis& analysis, const ServiceMemory& memory, ProcessId focus, Whose whose) {
  if (whose == Whose::process_alone) return {};
  const Trace& trace = analysis.trace();
  const ProcessShare& own = *memory.share_of(focus);
  std::vector<Moment> moments;
  for (const ProcessShare& share : memory.sample.processes) {
    const bool is_relative = own.relative != 0 && &share == &memory.sample.processes[own.relative - 1];
    if (share.process == focus || (whose == Whose::process && !is_relative)) continue;
    Moment moment = analysis.overview().processes[index_of(share.process)].start;
    if (share.sample != 0) {
      moment.position = std::max(moment.position, analysis.overview().sample_positions[share.sample - 1]);
      moment.time = trace.samples()[share.sample - 1].time;
    }
    const auto is_its = [&](const ReadMoment& read) { return read.moment.process == share.process; };
    moments.push_back(std::ranges::any_of(analysis.overview().readings, is_its) ? analysis.nearest_layout(moment)
                                                                                : moment);
  }
  return moments;
}

// Between two samples, the layout knows better how the process's own anonymous memory has changed.
void follow_layout(ServiceMemory& memory, const HeapLayout& heap) {
  if (memory.measured || !heap.is_whole) return;
  ProcessShare& share = *std::ranges::find(memory.sample.processes, heap.process, &ProcessShare::process);
  for (uint64_t* figure : {&share.anon, &share.private_bytes}) {
    *figure = minus_or_zero(*figure + heap.resident.bytes(), share.rss_anon);
  }
  share.rss_anon = heap.resident.bytes();
}

void add_live_growth(std::vector<Finding>& findings, const Snapshot& snapshot) {
  if (!snapshot.since) return;
  absl::flat_hash_map<SiteId, int64_t> by_site;
  for (const SiteGrowth& site : snapshot.growth) by_site[site.site] = site.live_growth;
  for (Finding& finding : findings) {
    const auto found = by_site.find(finding.site);
    if (finding.cause != Cause::live_data || found == by_site.end()) continue;
    finding.growth = {.bytes = found->second, .since = snapshot.since->time};
  }
}

}  // namespace

Explanation explain_memory(Analysis& analysis, const Moment& moment, const HeapLayout& heap, const Snapshot* snapshot,
                           Whose whose) {
  Explanation explanation{.memory = service_memory_near(analysis.trace(), moment),
                          .stacks_are_estimated = heap.stacks_are_estimated};
  std::optional<ServiceMemory>& memory = explanation.memory;
  if (memory) follow_layout(*memory, heap);
  const std::vector<ReplayedProcess> others =
      analysis.states_at(memory ? moments_of_others(analysis, *memory, moment.process, whose) : std::vector<Moment>());

  Explainer explainer(analysis, memory ? &*memory : nullptr, whose);
  const auto later = std::ranges::upper_bound(others, moment.process, {}, &ReplayedProcess::id);
  const auto add_other = [&](const ReplayedProcess& other) {
    explainer.add_process(other.layout(), nullptr, whose == Whose::service);
  };
  std::for_each(others.begin(), later, add_other);
  explainer.add_process(heap, snapshot != nullptr ? &snapshot->blame : nullptr, true);
  std::for_each(later, others.end(), add_other);

  const FindingList& list = explainer.list();
  explanation.findings = list.ranked();
  explanation.resident = list.resident();
  explanation.shared = list.shared();
  explanation.resident.estimated = heap.stacks_are_estimated;
  explanation.is_of_one_process = whose != Whose::service || others.empty();
  // A page that was counted twice must not hide one that has no owner.
  const uint64_t whole = !memory                   ? 0
                         : whose == Whose::service ? memory->resident()
                                                   : memory->share_of(moment.process)->pss();
  explanation.unexplained = std::max(list.unexplained(), minus_or_zero(whole, explanation.resident.total));
  if (snapshot != nullptr) add_live_growth(explanation.findings, *snapshot);
  return explanation;
}

Explanation explain_memory(Analysis& analysis, const Moment& moment, Whose whose) {
  const Moment known = moment_with_layout(analysis, moment).value_or(moment);
  return explain_memory(analysis, known, analysis.heap_at(known), nullptr, whose);
}

}  // namespace mprofiler::analyzer
