#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {
namespace {

class Tcmalloc : public Allocator {
 public:
  using Allocator::Allocator;

  // It releases memory at a rate that follows the number of calls, not the clock.
  bool depends_on_timers(const Environment& /*settings*/, const Environment& /*variables*/) const override {
    return false;
  }

  Purging purging(const Environment& settings) const override {
    const std::string eager = setting_or(settings, "aggressive_decommit", "");
    if (eager == "1" || eager == "true") return Purging::at_once;
    return setting_or(settings, "release_rate", "1") == "0" ? Purging::never : Purging::with_later_calls;
  }
};

}  // namespace

const Allocator& tcmalloc_allocator() {
  static const Tcmalloc kAllocator(
      {.name = "tcmalloc",
       .libraries = {"libtcmalloc_minimal.so.4", "libtcmalloc.so.4"},
       .package = "libtcmalloc-minimal4",
       .purge_setting = "TCMALLOC_AGGRESSIVE_DECOMMIT=1",
       .purge_call = "MallocExtension_ReleaseFreeMemory()",
       .settings =
           settings_named("aggressive_decommit disable_memory_release heap_limit_mb max_total_thread_cache_bytes "
                          "release_rate skip_mmap skip_sbrk transfer_num_obj"),
       .remedial_trials = {{.settings = {{"aggressive_decommit", "1"}}}}});
  return kAllocator;
}

}  // namespace mprofiler::analyzer
