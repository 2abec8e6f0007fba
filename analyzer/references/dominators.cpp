// Lengauer and Tarjan's algorithm, with path compression. The simpler Semi-NCA takes quadratic time on a list whose
// items are also in a table, and Boost's version recurses as deep as a list is long. All numbers are places in the
// order of a depth-first search.
#include "analyzer/references/dominators.h"

#include <numeric>

namespace mprofiler::analyzer {
namespace {

class DominatorSearch {
 public:
  Dominators run(const ReferenceGraph& graph, const Ownership& ownership) && {
    search(graph, ownership);
    sort_other_edges();
    find_semidominators();
    LargeVector<uint32_t>& nearest = result_.nearest;
    for (uint32_t place = 1; place < nodes_.size(); ++place) {
      if (nearest[place] != nodes_[place].semi) nearest[place] = nearest[nearest[place]];
    }
    return std::move(result_);
  }

 private:
  struct Node {
    uint32_t ancestor = 0;  // at first its parent in the search
    uint32_t semi = 0;
    // Of the nodes from here up to `ancestor`, without that: the one with the least `semi`, and that value.
    uint32_t best = 0, best_semi = 0;
  };
  struct Edge {
    uint32_t from = 0, to = 0;
  };

  void search(const ReferenceGraph& graph, const Ownership& ownership) {
    struct Visit {
      uint32_t place, next, end;
    };
    // Side by side, since each costs a cache miss.
    struct Seen {
      uint32_t owner, place, start, end;
    };
    const std::vector<bool> is_entry = find_entries(graph, ownership);
    LargeVector<Seen> seen(graph.block_count());
    for (uint32_t block = 0; block < seen.size(); ++block) {
      seen[block] = {ownership.owner_of[block], 0, graph.starts[block], graph.starts[block + 1]};
    }
    std::vector<Visit> path;
    result_.blocks.reserve(seen.size() + 1);
    nodes_.reserve(seen.size() + 1);
    result_.blocks.push_back(0);
    nodes_.emplace_back();
    const auto enter = [&](uint32_t block, uint32_t parent) {
      const uint32_t place = seen[block].place = nodes_.size();
      result_.blocks.push_back(block);
      nodes_.push_back({.ancestor = parent, .semi = is_entry[block] ? 0 : parent, .best = place});
      if (seen[block].start != seen[block].end) path.push_back({place, seen[block].start, seen[block].end});
    };

    for (uint32_t entry = 0; entry < seen.size(); ++entry) {
      if (!is_entry[entry] || seen[entry].place != 0) continue;
      for (enter(entry, 0); !path.empty();) {
        const uint32_t from = path.back().place, target = graph.targets[path.back().next++];
        if (path.back().next == path.back().end) {
          path.pop_back();
        } else {
          __builtin_prefetch(&seen[graph.targets[path.back().next]]);
        }
        if (seen[target].owner != seen[entry].owner) continue;
        if (seen[target].place == 0) {
          enter(target, from);
        } else if (from > seen[target].place) {
          back_edges_.push_back({from, seen[target].place});
        } else if (from < seen[target].place) {
          uint32_t& semi = nodes_[seen[target].place].semi;
          semi = std::min(semi, from);
        }
      }
    }
  }

  // By the node that they lead to.
  void sort_other_edges() {
    source_starts_.resize(nodes_.size() + 1);
    for (const Edge edge : back_edges_) ++source_starts_[edge.to];
    std::partial_sum(source_starts_.begin(), source_starts_.end(), source_starts_.begin());
    sources_.resize(back_edges_.size());
    for (const Edge edge : back_edges_) sources_[--source_starts_[edge.to]] = edge.from;
    back_edges_ = LargeVector<Edge>();
  }

  // The nodes above `limit` form a forest. Makes the node's `best` cover its whole path in that.
  const Node& evaluate(uint32_t place, uint32_t limit) {
    for (; nodes_[place].ancestor > limit; place = nodes_[place].ancestor) path_.push_back(place);
    for (; !path_.empty(); place = path_.back(), path_.pop_back()) {
      const Node& above = nodes_[place];
      Node& node = nodes_[path_.back()];
      if (above.best_semi < node.best_semi) {
        node.best = above.best;
        node.best_semi = above.best_semi;
      }
      node.ancestor = above.ancestor;
    }
    return nodes_[place];
  }

  // Leaves in `nearest` either the dominator, which is then `semi`, or a node that has the same one.
  void find_semidominators() {
    LargeVector<uint32_t>& nearest = result_.nearest;
    nearest.resize(nodes_.size());
    constexpr uint32_t kAhead = 8;
    // The nodes that have one as their `semi` form a list, linked through `nearest`.
    LargeVector<uint32_t> first_waiting(nodes_.size());
    for (uint32_t place = nodes_.size() - 1; place > 0; --place) {
      for (uint32_t waiting = first_waiting[place]; waiting != 0;) {
        const Node& least = evaluate(waiting, place);
        waiting = std::exchange(nearest[waiting], least.best_semi < place ? least.best : place);
      }
      Node& node = nodes_[place];
      for (uint32_t at = source_starts_[place]; at < source_starts_[place + 1]; ++at) {
        if (at >= 2 * kAhead) {
          __builtin_prefetch(&nodes_[sources_[at - 2 * kAhead]]);
          __builtin_prefetch(&nodes_[nodes_[sources_[at - kAhead]].ancestor]);
        }
        node.semi = std::min(node.semi, evaluate(sources_[at], place).best_semi);
      }
      node.best_semi = node.semi;
      const bool is_settled = node.semi == 0 || node.semi == node.ancestor;
      nearest[place] = is_settled ? node.semi : std::exchange(first_waiting[node.semi], place);
    }
  }

  Dominators result_;
  LargeVector<Node> nodes_;
  LargeVector<Edge> back_edges_;  // to a node that was found earlier
  LargeVector<uint32_t> source_starts_, sources_;
  std::vector<uint32_t> path_;
};

}  // namespace

Dominators find_dominators(const ReferenceGraph& graph, const Ownership& ownership) {
  return DominatorSearch().run(graph, ownership);
}

}  // namespace mprofiler::analyzer
