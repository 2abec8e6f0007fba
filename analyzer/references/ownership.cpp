#include "analyzer/references/ownership.h"

#include <absl/container/flat_hash_map.h>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

enum class Turn { variable, mapping, frame, library_variable, thread };

// In a static program, only its name shows that a variable is the C library's.
bool is_of_library(const ReferenceGraph::Root& variable) {
  const auto starts_with = [&](const char* start) { return variable.name.starts_with(start); };
  return is_standard_library("", "", variable.module) ||
         std::ranges::any_of(std::array{"_dl_", "_nl_", "_IO_", "__libc_"}, starts_with);
}

Turn turn_of(const ReferenceGraph::Root& root) {
  using Kind = ReferenceGraph::Root::Kind;
  if (root.kind == Kind::variable) return is_of_library(root) ? Turn::library_variable : Turn::variable;
  return root.kind == Kind::mapping ? Turn::mapping : root.kind == Kind::frame ? Turn::frame : Turn::thread;
}

// An owner names only a few roots, so each block changes hands only a few times.
void add_variable(const ReferenceGraph& graph, uint32_t root, Ownership& ownership) {
  std::vector<Ownership::Owner>& owners = ownership.owners;
  const uint32_t first_new = owners.size();
  absl::flat_hash_map<uint32_t, uint32_t> successors;
  spread_from(graph, graph.targets_of_root(root), [&](uint32_t block) {
    uint32_t& owner = ownership.owner_of[block];
    if (owner >= first_new || owners[owner].has_more_roots) return false;
    const auto [successor, is_new] = successors.try_emplace(owner, owners.size());
    if (is_new) {
      Ownership::Owner wider = owners[owner];
      wider.has_more_roots = wider.roots.size() == Ownership::Owner::kMostRoots;
      if (!wider.has_more_roots) wider.roots.push_back(root);
      owners.push_back(std::move(wider));
    }
    owner = successor->second;
    return true;
  });
}

void take_rest(const ReferenceGraph& graph, uint32_t root, Ownership& ownership) {
  const uint32_t owner = ownership.owners.size();
  ownership.owners.push_back({.roots = {root}});
  spread_from(graph, graph.targets_of_root(root), [&](uint32_t block) {
    if (ownership.owner_of[block] != Ownership::kUnreachable) return false;
    ownership.owner_of[block] = owner;
    return true;
  });
}

}  // namespace

Ownership find_owners(const ReferenceGraph& graph) {
  Ownership ownership{.owners = {{}}, .owner_of = LargeVector<uint32_t>(graph.block_count())};
  for (uint32_t root = 0; root < graph.roots.size(); ++root) {
    if (turn_of(graph.roots[root]) == Turn::variable) add_variable(graph, root, ownership);
  }
  ownership.first_after_variables = ownership.owners.size();
  for (const Turn turn : {Turn::mapping, Turn::frame, Turn::library_variable, Turn::thread}) {
    for (uint32_t root = 0; root < graph.roots.size(); ++root) {
      if (turn_of(graph.roots[root]) == turn) take_rest(graph, root, ownership);
    }
  }
  return ownership;
}

std::vector<bool> find_entries(const ReferenceGraph& graph, const Ownership& ownership) {
  const LargeVector<uint32_t>& owner_of = ownership.owner_of;
  std::vector<bool> is_entry(graph.block_count());
  for (uint32_t root = 0; root < graph.roots.size(); ++root) {
    const bool is_variable = turn_of(graph.roots[root]) == Turn::variable;
    for (const uint32_t block : graph.targets_of_root(root)) {
      if (is_variable || ownership.owners[owner_of[block]].roots.front() == root) is_entry[block] = true;
    }
  }
  for (uint32_t block = 0; block < graph.block_count(); ++block) {
    const uint32_t owner = owner_of[block];
    if (owner == Ownership::kUnreachable || owner >= ownership.first_after_variables) continue;
    for (const uint32_t target : graph.targets_of(block)) {
      if (owner_of[target] != owner) is_entry[target] = true;
    }
  }
  return is_entry;
}

}  // namespace mprofiler::analyzer
