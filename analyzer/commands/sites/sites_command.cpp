#include "analyzer/commands/command.h"
#include "analyzer/render/json.h"
#include "analyzer/render/text.h"

namespace mprofiler::analyzer {
namespace {

void add_sites_options(OptionTable& options) {
  add_profile_options(options);
  options.value("top,n", "N", "How many sites to list; 0 is all (default: 20, and all in JSON)")
      .value("frames", "N", "Show N frames of each site's largest stack; 0 is all");
  add_json_option(options);
  add_trace_options(options);
}

void run_sites(const Arguments& arguments) {
  const bool json = arguments.has("json");
  const size_t top = limit_of(arguments, "top", json ? SIZE_MAX : 20);
  const size_t frames = limit_of(arguments, "frames", 0);
  const auto analysis = open_trace(arguments);
  const ProfileRequest request = profile_request_of(arguments, *analysis);
  refuse_unused_moment(arguments, request.metric);
  const Profile profile = build_profile_or_warn(*analysis, request);
  print(json ? json_text(json_of(profile, *analysis, top)) : sites_text(profile, *analysis, top, frames));
}

}  // namespace

Command sites_command() {
  return {.name = "sites",
          .summary = "Allocation sites, ranked by a metric",
          .description =
              "Ranks allocation sites. A site is the innermost line outside the allocator, the C, C++ and "
              "Rust standard libraries, wrappers such as xmalloc, and any --alloc-fn.",
          .examples = {"manalyze sites tracedata/ --metric peak --frames 5",
                       "manalyze sites tracedata/ --metric waste --at mark:steady",
                       "manalyze sites tracedata/ --metric unfreed --from mark:warm --to mark:done"},
          .add_options = add_sites_options,
          .run = run_sites};
}

}  // namespace mprofiler::analyzer
