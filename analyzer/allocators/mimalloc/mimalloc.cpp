#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {

const Allocator& mimalloc_allocator() {
  static const Allocator kAllocator(
      {.name = "mimalloc",
       .libraries = {"libmimalloc.so.2", "libmimalloc.so.3", "libmimalloc.so.1"},
       .package = "libmimalloc-dev",
       .purge_call = "mi_collect(true)",
       .settings =
           settings_named("abandoned_page_decommit abandoned_page_purge abandoned_page_reset allow_decommit "
                          "arena_eager_commit arena_purge_mult decommit_delay decommit_extend_delay eager_commit "
                          "eager_commit_delay eager_region_commit max_segment_reclaim page_reset purge_decommits "
                          "purge_delay reset_decommits reset_delay segment_decommit_delay segment_reset")});
  return kAllocator;
}

}  // namespace mprofiler::analyzer
