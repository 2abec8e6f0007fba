// The changes that are worth a replay, as the findings suggest them.
#pragma once

#include "analyzer/advice/remedy.h"
#include "analyzer/whatif/candidate.h"

namespace mprofiler::analyzer::advice {

// Changes that are made together. Without any, it is the program as it is.
struct Plan {
  const Allocator* allocator = nullptr;
  std::vector<const Trial*> trials;
  std::vector<const Finding*> pools;  // one for the site of each

  size_t size() const { return trials.size() + pools.size(); }
  // Trials count first.
  Plan without(size_t change) const;
  whatif::Candidate candidate() const;
  bool operator==(const Plan&) const = default;
};

// The name by which a candidate knows the pool of a site.
std::string pool_name(SiteId site);

// Nobody can change a line that has no name, and a line of Python cannot choose where its memory comes from.
inline bool can_have_pool(const Location& site) { return site.has_symbol && !site.is_python; }

// The largest finding of each of the few sites whose blocks a pool might help.
std::vector<const Finding*> findings_to_pool(const std::vector<Finding>& findings, const Sites& sites, uint64_t least);

struct Situation {
  const Allocator* allocator = nullptr;
  Environment in_force;
  bool is_replaceable = false;  // by LD_PRELOAD
  uint64_t threads = 0, least = 0;
};

struct Plans {
  std::vector<Plan> first;  // each change by itself, all pools together, and all settings that agree with each other
  std::vector<Plan> later;  // only where settings matter: their milder forms, and all of them with the pools
};

Plans make_plans(const Situation& situation, const std::vector<Finding>& findings,
                 const std::vector<const Finding*>& pools);

}  // namespace mprofiler::analyzer::advice
