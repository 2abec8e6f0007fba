#include "analyzer/allocators/interface/allocator.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

namespace mprofiler::analyzer {
namespace {

class Jemalloc : public Allocator {
 public:
  using Allocator::Allocator;

  std::vector<logformat::KeyValue> settings_in(const std::vector<logformat::KeyValue>& variables) const override {
    std::vector<logformat::KeyValue> found;
    for (const auto& [name, list] : variables) {
      if (name != "MALLOC_CONF") continue;
      for (const auto item : absl::StrSplit(list, ',')) {
        const std::pair<std::string, std::string> pair = absl::StrSplit(item, absl::MaxSplits(':', 1));
        found.push_back({pair.first, pair.second});
      }
    }
    return found;
  }

  Environment variables_for(const Environment& settings) const override {
    if (settings.empty()) return {};
    return {{"MALLOC_CONF", absl::StrJoin(settings, ",", absl::PairFormatter(":"))}};
  }

  bool depends_on_timers(const Environment& settings, const Environment& variables) const override {
    // 0 is at once, and -1 never.
    const auto has_delay = [&](const char* name, const char* otherwise) {
      const std::string value = setting_or(settings, name, otherwise);
      return value != "0" && value != "-1";
    };
    return !variables.empty() || has_delay("dirty_decay_ms", "10000") || has_delay("muzzy_decay_ms", "0");
  }

  // Without its background thread, it looks at the clock only during the calls that an arena serves.
  Purging purging(const Environment& settings) const override {
    if (setting_or(settings, "dirty_decay_ms", "") == "-1") return Purging::never;
    if (setting_or(settings, "dirty_decay_ms", "") == "0") return Purging::at_once;
    return setting_or(settings, "background_thread", "") == "true" ? Purging::after_delay : Purging::with_later_calls;
  }

  std::string huge_page_setting(const Environment& settings) const override {
    if (setting_or(settings, "thp", "") == "always") return "thp:always";
    return setting_or(settings, "metadata_thp", "disabled") != "disabled" ? "metadata_thp" : "";
  }
};

}  // namespace

const Allocator& jemalloc_allocator() {
  static const Jemalloc kAllocator(
      {.name = "jemalloc",
       .libraries = {"libjemalloc.so.2", "libjemalloc.so.1"},
       .package = "libjemalloc2",
       .purge_setting = "MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0",
       .purge_call = R"(mallctl("arena.4096.purge", 0, 0, 0, 0))",
       .settings = settings_named(
           "background_thread cache_oblivious dirty_decay_ms junk lg_extent_max_active_fit lg_tcache_max "
           "max_background_threads metadata_thp muzzy_decay_ms narenas oversize_threshold percpu_arena "
           "retain tcache tcache_max thp zero"),
       .usual_trials = {"dirty_decay_ms=0,muzzy_decay_ms=0"},
       .remedial_trials = {{.settings = {{"dirty_decay_ms", "0"}, {"muzzy_decay_ms", "0"}}},
                           {.settings = {{"dirty_decay_ms", "0"}, {"muzzy_decay_ms", "0"}, {"narenas", "1"}},
                            .least_threads = 2,
                            .caution = kContention}}});
  return kAllocator;
}

}  // namespace mprofiler::analyzer
