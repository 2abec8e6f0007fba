#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {
namespace {

bool has_no_delay(const Environment& settings) {
  return setting_or(settings, "decommit_delay", setting_or(settings, "purge_delay", "")) == "0";
}

class Mimalloc : public Allocator {
 public:
  using Allocator::Allocator;

  bool depends_on_timers(const Environment& settings, const Environment& variables) const override {
    return !variables.empty() || !has_no_delay(settings);
  }

  // It has a delay but no thread of its own, so it looks at the clock only during calls.
  Purging purging(const Environment& settings) const override {
    const bool is_off =
        setting_or(settings, "allow_decommit", "1") == "0" || setting_or(settings, "purge_delay", "") == "-1";
    if (!is_off && has_no_delay(settings)) return Purging::at_once;
    return is_off ? Purging::never : Purging::with_later_calls;
  }

  std::string huge_page_setting(const Environment& settings) const override {
    return setting_or(settings, "large_os_pages", "0") != "0" ? "MIMALLOC_LARGE_OS_PAGES" : "";
  }
};

}  // namespace

const Allocator& mimalloc_allocator() {
  static const Mimalloc kAllocator(
      {.name = "mimalloc",
       .libraries = {"libmimalloc.so.2", "libmimalloc.so.3", "libmimalloc.so.1"},
       .package = "libmimalloc-dev",
       .purges_in_part = true,
       .purge_call = "mi_collect(true)",
       .settings =
           settings_named("abandoned_page_decommit abandoned_page_purge abandoned_page_reset allow_decommit "
                          "arena_eager_commit arena_purge_mult decommit_delay decommit_extend_delay eager_commit "
                          "eager_commit_delay eager_region_commit max_segment_reclaim page_reset purge_decommits "
                          "purge_delay reset_decommits reset_delay segment_decommit_delay segment_reset"),
       // The setting has the second name since version 2.1.
       .remedial_trials = {{.settings = {{"decommit_delay", "0"}, {"purge_delay", "0"}}}}});
  return kAllocator;
}

}  // namespace mprofiler::analyzer
