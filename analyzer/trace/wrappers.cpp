#include "analyzer/trace/wrappers.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "analyzer/trace/names.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kDeepest = 8;       // wrappers on top of each other
constexpr size_t kMostUnproven = 2;  // wrappers in a row that are known only by the one above them
constexpr size_t kMostLines = 3;     // that lead to allocations, in a function that is thin

// The standard libraries of C++ and Rust reach a program's own allocator through these.
bool asks_allocator(const Location& location) {
  const std::string name = short_function_name(location.function);
  return (name.starts_with("std::") && name.ends_with("allocate")) || name.starts_with("__rust_") ||
         name.starts_with("alloc::alloc::");
}

// A line of the program, as reached through the lines below it.
struct Node {
  LocationId line{};
  Sizes sizes;
  bool is_direct = false;     // it calls the allocator, or the line below, without a container in between
  bool is_allocator = false;  // of a container
  std::vector<uint32_t> callers;
};

class CallerTree {
 public:
  CallerTree(const Stacks& stacks, const std::vector<SiteRank>& ranks)
      : stacks_(stacks), ranks_(ranks), nodes_(1), asks_allocator_(stacks.location_count()) {}

  void add(StackId stack, const Sizes& sizes) {
    uint32_t node = 0;
    size_t depth = 0, library_lines = 0;
    for (; stack != StackId::none && depth <= kDeepest; stack = stacks_.caller_of(stack)) {
      for (const LocationId id : stacks_.locations_of(stacks_.frame_of(stack))) {
        const SiteRank rank = ranks_[index_of(id)];
        if (rank == SiteRank::library && library_lines++ == 0 && node != 0) nodes_[node].is_allocator |= asks(id);
        if (rank != SiteRank::program) continue;
        lines_[function_of(id)].insert(stacks_.location(id).line);
        // One line of the C library may lie below a wrapper, as strdup does below xstrdup.
        const bool is_direct = library_lines <= (node == 0 ? 1 : 0);
        node = caller_of(node, id);
        nodes_[node].sizes.add(sizes);
        nodes_[node].is_direct |= is_direct;
        library_lines = 0;
        ++depth;
      }
    }
  }

  std::vector<LocationId> wrapper_lines() const {
    std::vector<LocationId> lines;
    std::vector<uint32_t> open = nodes_.front().callers;
    while (!open.empty()) {
      const Node& node = nodes_[open.back()];
      open.pop_back();
      if (!is_wrapper(node, kMostUnproven)) continue;
      lines.push_back(node.line);
      open.insert(open.end(), node.callers.begin(), node.callers.end());
    }
    return lines;
  }

 private:
  using Function = std::pair<std::string_view, std::string_view>;

  Function function_of(LocationId id) const { return {stacks_.location(id).function, stacks_.location(id).module}; }

  bool asks(LocationId id) {
    std::optional<bool>& known = asks_allocator_[index_of(id)];
    if (!known) known = asks_allocator(stacks_.location(id));
    return *known;
  }

  uint32_t caller_of(uint32_t node, LocationId line) {
    const auto [entry, is_new] = edges_.try_emplace({node, line}, nodes_.size());
    if (!is_new) return entry->second;
    nodes_[node].callers.push_back(entry->second);
    nodes_.push_back({line});
    return entry->second;
  }

  // Whether all that one caller asks for is less than all that another does.
  bool callers_decide_size(const Node& node) const {
    uint64_t lowest_most = UINT64_MAX, highest_least = 0;
    for (const uint32_t caller : node.callers) {
      lowest_most = std::min(lowest_most, nodes_[caller].sizes.most);
      highest_least = std::max(highest_least, nodes_[caller].sizes.least);
    }
    return lowest_most < highest_least;
  }

  bool is_wrapper(const Node& node, size_t unproven) const {
    if (node.is_allocator) return true;
    if (!node.is_direct || lines_.at(function_of(node.line)).size() > kMostLines) return false;
    return callers_decide_size(node) || (unproven != 0 && std::ranges::any_of(node.callers, [&](uint32_t caller) {
                                           return is_wrapper(nodes_[caller], unproven - 1);
                                         }));
  }

  const Stacks& stacks_;
  const std::vector<SiteRank>& ranks_;
  std::vector<Node> nodes_;  // the first stands for the allocator
  absl::flat_hash_map<std::pair<uint32_t, LocationId>, uint32_t> edges_;
  absl::flat_hash_map<Function, absl::flat_hash_set<uint32_t>> lines_;
  std::vector<std::optional<bool>> asks_allocator_;  // by location
};

}  // namespace

bool SizeSample::read_on(const logformat::LogReader& log) {
  constexpr uint64_t kEvents = 1'000'000;
  const auto chunks = log.chunks(logformat::kEventChunk, std::exchange(seen_chunks_, log.chunk_count()));
  if (chunks.empty()) return false;
  by_stack_.resize(log.count(logformat::StackNode::kKind) + 1);
  const uint64_t stride = (log.count(logformat::kEventChunk) - chunks.front().first) / kEvents + 1;
  std::vector<Event> events(1024);
  bool has_changed = false;
  try {
    for (size_t index = 0; index < chunks.size(); index += stride) {
      const auto decoder = log.decode_events(chunks[index]);
      while (const size_t count = decoder->read(events)) {
        for (const Event& event : std::span(events).first(count)) {
          if (event.kind != EventKind::allocate) continue;
          Sizes& sizes = by_stack_[index_of(event.stack)];
          has_changed |= event.size < sizes.least || event.size > sizes.most;
          sizes.add({event.size, event.size});
        }
      }
    }
  } catch (const logformat::FormatError&) {  // NOLINT(bugprone-empty-catch): whatever needs the events reports it
  }
  return has_changed;
}

std::vector<LocationId> find_wrapper_lines(const SizeSample& sample, const Stacks& stacks,
                                           const std::vector<SiteRank>& ranks) {
  const std::vector<Sizes>& sizes = sample.by_stack();
  CallerTree tree(stacks, ranks);
  for (uint32_t stack = 1; stack < sizes.size(); ++stack) {
    if (!sizes[stack].empty()) tree.add(StackId{stack}, sizes[stack]);
  }
  return tree.wrapper_lines();
}

}  // namespace mprofiler::analyzer
