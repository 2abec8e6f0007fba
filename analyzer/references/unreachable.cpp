#include "analyzer/references/unreachable.h"

#include <absl/container/flat_hash_map.h>

#include <map>

namespace mprofiler::analyzer {
namespace {

// For each block whose loss is `direct` so far, a number above 0 that it shares with just those that it lies on a cycle
// with. This is Gabow's search for strongly connected components.
std::vector<uint32_t> number_cycles(const ReferenceGraph& graph, const std::vector<Loss>& losses) {
  struct Visit {
    uint32_t block, next;
  };
  // While a block is open, its number is its height in `open`. Those of components lie above all heights.
  std::vector<uint32_t> numbers(graph.block_count()), open, boundaries;
  std::vector<Visit> path;
  uint32_t last_component = graph.block_count();
  const auto enter = [&](uint32_t block) {
    open.push_back(block);
    boundaries.push_back(numbers[block] = open.size());
    path.push_back({block, graph.starts[block]});
  };
  for (uint32_t first = 0; first < graph.block_count(); ++first) {
    if (losses[first] != Loss::direct || numbers[first] != 0) continue;
    for (enter(first); !path.empty();) {
      const uint32_t block = path.back().block;
      if (path.back().next != graph.starts[block + 1]) {
        const uint32_t target = graph.targets[path.back().next++];
        if (losses[target] != Loss::direct) continue;
        if (numbers[target] == 0) enter(target);
        while (numbers[target] < boundaries.back()) boundaries.pop_back();
        continue;
      }
      path.pop_back();
      if (numbers[block] != boundaries.back()) continue;
      ++last_component;
      for (; open.size() >= boundaries.back(); open.pop_back()) numbers[open.back()] = last_component;
      boundaries.pop_back();
    }
  }
  for (uint32_t& number : numbers) number = minus_or_zero(number, graph.block_count());
  return numbers;
}

void tell_cycles_and_hangers(const ReferenceGraph& graph, std::vector<Loss>& losses) {
  const std::vector<uint32_t> component = number_cycles(graph, losses);
  std::vector<Loss> loss_of_component(graph.block_count() + 1, Loss::direct);
  for (uint32_t block = 0; block < graph.block_count(); ++block) {
    if (component[block] == 0) continue;
    for (const uint32_t target : graph.targets_of(block)) {
      Loss& loss = loss_of_component[component[target]];
      loss = std::max(loss, component[target] == component[block] ? Loss::cyclic : Loss::indirect);
    }
  }
  for (uint32_t block = 0; block < graph.block_count(); ++block) {
    if (component[block] != 0) losses[block] = loss_of_component[component[block]];
  }
}

template <class Key>
Key heaviest_key(const std::map<Key, uint64_t>& weights) {
  return std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
}

struct SiteTally {
  LeakSite site;
  std::map<std::pair<StackId, uint32_t>, uint64_t> by_stack_and_type;
  std::map<SiteId, uint64_t> by_site_above;
};

}  // namespace

std::vector<Loss> find_losses(const ReferenceGraph& graph, const Ownership& ownership,
                              FunctionRef<bool(StackId)> is_suppressed) {
  std::vector<Loss> losses(graph.block_count(), Loss::none);
  std::vector<uint32_t> suppressed;
  for (uint32_t block = 0; block < graph.block_count(); ++block) {
    if (ownership.owner_of[block] != Ownership::kUnreachable) continue;
    losses[block] = Loss::direct;
    if (is_suppressed(graph.stacks[block])) suppressed.push_back(block);
  }
  spread_from(graph, suppressed, [&](uint32_t block) {
    if (losses[block] != Loss::direct) return false;
    losses[block] = Loss::suppressed;
    return true;
  });
  tell_cycles_and_hangers(graph, losses);
  return losses;
}

Leaks tally_leaks(const ReferenceGraph& graph, const std::vector<Loss>& losses, const Sites& sites) {
  Leaks leaks;
  std::map<SiteId, SiteTally> tallies;
  std::vector<bool> is_hung(graph.block_count());
  for (uint32_t block = 0; block < graph.block_count(); ++block) {
    const Loss loss = losses[block];
    const uint64_t size = graph.sizes[block];
    if (loss == Loss::suppressed) leaks.suppressed_bytes += size;
    if (loss == Loss::none || loss == Loss::suppressed) continue;
    const SiteId id = sites.of(graph.stacks[block]);
    SiteTally& tally = tallies[id];
    LeakSite& site = tally.site;
    ++site.blocks;
    site.bytes += size;
    (loss == Loss::direct ? site.direct_bytes : loss == Loss::cyclic ? site.cyclic_bytes : site.indirect_bytes) += size;
    tally.by_stack_and_type[{graph.stacks[block], graph.types[block]}] += size;
    if (loss == Loss::indirect) continue;
    spread_from(graph, graph.targets_of(block), [&](uint32_t below) {
      if (losses[below] != Loss::indirect || is_hung[below]) return false;
      is_hung[below] = true;
      site.hanging_bytes += graph.sizes[below];
      tallies[sites.of(graph.stacks[below])].by_site_above[id] += graph.sizes[below];
      return true;
    });
  }

  for (auto& [id, tally] : tallies) {
    LeakSite& site = leaks.sites.emplace_back(std::move(tally.site));
    const auto [stack, type] = heaviest_key(tally.by_stack_and_type);
    site.site = id;
    site.stack = stack;
    site.type = graph.type_names[type];
    if (!tally.by_site_above.empty()) site.hangs_on = heaviest_key(tally.by_site_above);
    leaks.bytes += site.bytes;
    leaks.blocks += site.blocks;
  }
  std::ranges::sort(leaks.sites, {}, [](const LeakSite& site) { return std::pair(~site.bytes, site.site); });
  return leaks;
}

}  // namespace mprofiler::analyzer
