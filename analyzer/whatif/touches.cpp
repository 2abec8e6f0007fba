#include "analyzer/whatif/touches.h"

namespace mprofiler::analyzer::whatif {

namespace {

// The written pages are all at the front, and the block is no older than writing them slowly would take.
bool is_being_filled(const Touches::LargeBlock& block, const PageSample& sample) {
  constexpr uint64_t kLeeway = 5'000'000, kTimePerByte = 10;
  const uint64_t front = sample.resident.run_at(block.bytes.start).within(block.bytes).size();
  return sample.resident.bytes_in(block.bytes) <= front + page_size() &&
         minus_or_zero(sample.time, block.time) < kLeeway + front * kTimePerByte;
}

// A mapped block goes as a whole, with the header in its first page.
bool was_still_mapped(const Touches::LargeBlock& block, const PageSample& sample) {
  return block.is_mapped && sample.resident.contains(block.bytes.start);
}

}  // namespace

void Touches::add_written(const LargeBlock& block) { unseen_[block.bytes.start] = block; }

void Touches::add_sparse(const LargeBlock& block, const RangeSet& resident) {
  unseen_[block.bytes.start] = sparse_[block.bytes.start] = block;
  pending_.add(block.bytes);
  resident.for_each(block.bytes, [&](Range run) { write_pending(run); });
}

bool Touches::release(uint64_t address) {
  unseen_.erase(address);
  const auto entry = sparse_.find(address);
  if (entry == sparse_.end()) return false;
  if (filling_.erase(address) + doubted_.erase(address) != 0) write_pending(entry->second.bytes);
  const bool is_sparse = pending_.remove(entry->second.bytes) != 0;
  sparse_.erase(entry);
  return is_sparse;
}

void Touches::on_sample(const PageSample& sample, const SampleInfo& info) {
  const bool is_periodic = info.reason == logformat::Residency::Reason::periodic;
  doubted_ = std::exchange(filling_, {});
  for (const auto& [address, block] : std::exchange(unseen_, {})) {
    if (sample.resident.run_at(address).end >= block.bytes.end) continue;
    if (is_periodic && is_being_filled(block, sample)) filling_.insert(address);
    if (!sparse_.emplace(address, block).second) continue;
    script_->replace(block.place, block.op);
    pending_.add(block.bytes);
    doubted_.insert(address);
  }
  std::erase_if(doubted_,
                [&](uint64_t address) { return info.still || was_still_mapped(sparse_.at(address), sample); });
  if (pending_.bytes() != 0) sample.resident.for_each(kAllAddresses, [&](Range run) { write_pending(run); });
}

void Touches::write_pending(Range resident) {
  for (const Range run : pending_.runs(resident)) {
    pending_.remove(run);
    auto owner = sparse_.upper_bound(run.start);
    if (owner != sparse_.begin()) --owner;
    for (; owner != sparse_.end() && owner->first < run.end; ++owner) {
      const Range part = run.within(owner->second.bytes);
      if (!part.empty()) script_->add(Op::touch, owner->second.slot, part.start - owner->first, part.size());
    }
  }
}

}  // namespace mprofiler::analyzer::whatif
