#include "analyzer/references/holders.h"

#include <absl/container/flat_hash_map.h>

#include "analyzer/references/dominators.h"

namespace mprofiler::analyzer {
namespace {

// The dominator tree, with the blocks of each step merged. Its first nodes stand for the owners.
class StepTree {
 public:
  StepTree(const ReferenceGraph& graph, const Ownership& ownership, const Sites& sites)
      : graph_(graph), nodes_(ownership.owners.size()) {
    Dominators dominators = find_dominators(graph, ownership);
    // Each dominator gives way to its node, once that is known.
    LargeVector<uint32_t>& node_at = dominators.nearest;
    for (size_t place = 1; place < dominators.blocks.size(); ++place) {
      const uint32_t block = dominators.blocks[place];
      const uint32_t above = node_at[place] == 0 ? ownership.owner_of[block] : node_at[node_at[place]];
      node_at[place] = node_below(above, sites.of(graph.stacks[block]), graph.types[block]);
      ++nodes_[node_at[place]].blocks;
      nodes_[node_at[place]].bytes += graph.sizes[block];
    }
    for (size_t index = nodes_.size(); index-- > ownership.owners.size();) {
      Node &node = nodes_[index], &parent = nodes_[node.parent];
      parent.retained_bytes += node.retained_bytes += node.bytes;
      parent.retained_blocks += node.retained_blocks += node.blocks;
      parent.children.push_back(index);
    }
  }

  std::vector<HolderStep> steps_below(uint32_t index) {
    constexpr size_t kMostSteps = 8;
    constexpr uint64_t kLeastShare = 100;
    Node& parent = nodes_[index];
    std::ranges::sort(parent.children, {},
                      [&](uint32_t child) { return std::pair(~nodes_[child].retained_bytes, child); });
    std::vector<HolderStep> steps;
    HolderStep rest{.is_rest = true};
    for (const uint32_t child : parent.children) {
      const Node& node = nodes_[child];
      const bool is_small = steps.size() >= kMostSteps || node.retained_bytes < parent.retained_bytes / kLeastShare;
      if (is_small && (rest.blocks != 0 || child != parent.children.back())) {
        rest.blocks += node.retained_blocks;
        rest.retained_bytes = rest.bytes += node.retained_bytes;
        continue;
      }
      steps.push_back({.site = node.site,
                       .type = graph_.type_names[node.type],
                       .blocks = node.blocks,
                       .bytes = node.bytes,
                       .retained_bytes = node.retained_bytes,
                       .steps = steps_below(child)});
    }
    if (rest.blocks != 0) steps.push_back(std::move(rest));
    std::ranges::stable_sort(steps, std::greater(), &HolderStep::retained_bytes);
    return steps;
  }

 private:
  // Whatever lies deeper joins the last step.
  static constexpr uint32_t kMostDepth = 16;
  struct Node {
    uint32_t parent = 0, depth = 0;
    SiteId site = SiteId::unknown;
    uint32_t type = 0;
    uint64_t blocks = 0, bytes = 0, retained_blocks = 0, retained_bytes = 0;
    std::vector<uint32_t> children;
  };

  uint32_t node_below(uint32_t parent, SiteId site, uint32_t type) {
    for (uint32_t index = parent; nodes_[index].depth > 0; index = nodes_[index].parent) {
      if (nodes_[index].site == site && nodes_[index].type == type) return index;
    }
    if (nodes_[parent].depth == kMostDepth) return parent;
    const auto [entry, is_new] = children_.try_emplace({parent, site, type}, nodes_.size());
    if (is_new) nodes_.push_back({.parent = parent, .depth = nodes_[parent].depth + 1, .site = site, .type = type});
    return entry->second;
  }

  const ReferenceGraph& graph_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::tuple<uint32_t, SiteId, uint32_t>, uint32_t> children_;
};

}  // namespace

std::vector<const HolderStep*> Holder::path() const {
  std::vector<const HolderStep*> path;
  for (const auto* below = &steps; !below->empty(); below = &below->front().steps) {
    if (!path.empty() && below->front().retained_bytes < path.back()->retained_bytes / 3) break;
    path.push_back(&below->front());
  }
  return path;
}

std::vector<Holder> find_holders(const ReferenceGraph& graph, const Ownership& ownership) {
  struct Total {
    uint64_t bytes = 0, blocks = 0;
  };
  std::vector<Total> totals(ownership.owners.size());
  for (uint32_t block = 0; block < graph.block_count(); ++block) {
    totals[ownership.owner_of[block]].bytes += graph.sizes[block];
    ++totals[ownership.owner_of[block]].blocks;
  }
  std::vector<Holder> holders;
  for (uint32_t owner = Ownership::kUnreachable + 1; owner < totals.size(); ++owner) {
    if (totals[owner].blocks == 0) continue;
    holders.push_back({.owner = owner,
                       .has_more_roots = ownership.owners[owner].has_more_roots,
                       .retained_bytes = totals[owner].bytes,
                       .retained_blocks = totals[owner].blocks});
    for (const uint32_t root : ownership.owners[owner].roots) holders.back().roots.push_back(graph.roots[root]);
  }
  std::ranges::sort(holders, {}, [](const Holder& holder) { return std::pair(~holder.retained_bytes, holder.owner); });
  return holders;
}

void add_steps(std::vector<Holder>& holders, const ReferenceGraph& graph, const Ownership& ownership,
               const Sites& sites) {
  StepTree tree(graph, ownership, sites);
  for (Holder& holder : holders) holder.steps = tree.steps_below(holder.owner);
}

}  // namespace mprofiler::analyzer
