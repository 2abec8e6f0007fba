#include "analyzer/analysis/waits/lock_sites.h"

namespace mprofiler::analyzer {
namespace {

class LockFinder : public Observer {
 public:
  LockFinder(const Analysis& analysis, const WaitTrace& waits, const WaitTally& tally) : analysis_(analysis) {
    for (const auto& [id, busiest] : tally.futexes) {
      const WaitResource& futex = waits.resource(id);
      const bool may_be_in_block = futex.place == WaitResource::Place::unknown ||
                                   (futex.place == WaitResource::Place::mapping && futex.inode == 0);
      if (!may_be_in_block || futex.address == 0 || futex.address >= logformat::limits::kAddressEnd) continue;
      by_pid_[waits.process(futex.process).pid].push_back({id, futex.address, std::max(futex.time, busiest.start)});
    }
    for (auto& [pid, questions] : by_pid_) std::ranges::sort(questions, std::greater(), &Question::time);
    for (const logformat::Process& process : analysis.trace().processes()) {
      const auto found = by_pid_.find(process.pid);
      by_process_.push_back(found != by_pid_.end() ? &found->second : nullptr);
    }
  }

  bool has_questions() const { return !by_pid_.empty(); }
  std::map<ResourceId, LockSite> take_sites() { return std::move(sites_); }

  void on_event(const Step& step) override { answer_before(step.event.time, step.process, step.released); }
  void on_process_end(const ReplayedProcess& replayed, uint64_t /*position*/, uint64_t time) override {
    answer_before(time, replayed, {});
  }

 private:
  struct Question {
    ResourceId futex{};
    uint64_t address = 0, time = 0;
  };

  // The heap has one event too many applied, which can be the release of the very block.
  void answer_before(uint64_t time, const ReplayedProcess& replayed, std::span<const Block> released) {
    std::vector<Question>* questions = by_process_[index_of(replayed.id())];
    for (; questions != nullptr && !questions->empty() && questions->back().time < time; questions->pop_back()) {
      const Question& question = questions->back();
      const auto consider = [&](const Block* block) {
        if (block == nullptr || !Range{block->address, block->end()}.contains(question.address)) return;
        sites_[question.futex] = {analysis_.sites().of(block->stack), question.address - block->address};
      };
      consider(replayed.live().heap().last_live_in({0, question.address + 1}));
      for (const Block& block : released) consider(&block);
    }
  }

  const Analysis& analysis_;
  std::map<uint32_t, std::vector<Question>> by_pid_;  // the earliest last
  std::vector<std::vector<Question>*> by_process_;
  std::map<ResourceId, LockSite> sites_;
};

}  // namespace

std::map<ResourceId, LockSite> find_lock_sites(Analysis& analysis, const WaitTrace& waits, const WaitTally& tally) {
  LockFinder finder(analysis, waits, tally);
  if (finder.has_questions() && analysis.trace().quality().traces_allocations) analysis.replay({&finder});
  return finder.take_sites();
}

}  // namespace mprofiler::analyzer
