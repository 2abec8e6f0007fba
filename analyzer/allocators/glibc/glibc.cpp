#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <malloc.h>

#include "analyzer/allocators/glibc/glibc.h"
#include "logformat/allocators/glibc_releases.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

constexpr std::string_view kTunablePrefix = "glibc.malloc.";

class Glibc : public Allocator {
 public:
  using Allocator::Allocator;

  std::unique_ptr<HeapModel> new_model(const logformat::Process& process) const override {
    GlibcSettings settings = GlibcSettings::of_release(process.libc_version);
    for (const auto& [name, text] : settings_in(process.allocator_settings)) {
      if (const Setting* setting = find(name, &Setting::name)) settings.apply(*setting, text);
    }
    return new_glibc_model(process, settings);
  }

  bool knows_release(const logformat::Process& process) const override {
    return allocators::is_known_glibc(process.libc_version);
  }

  // No setting but glibc's own adjustment makes the trim threshold exactly twice the mmap threshold.
  void complete_reading(HeapLayout& layout) const override {
    const auto number = [&](const char* name, uint64_t otherwise) {
      uint64_t value = 0;
      return absl::SimpleAtoi(layout.reading->setting(name).value_or(""), &value) ? value : otherwise;
    };
    TrimLimits& limits = layout.trim_limits = GlibcSettings().trim;
    limits.trim_threshold = number("trim_threshold", limits.trim_threshold);
    limits.top_pad = number("top_pad", limits.top_pad);
    const uint64_t mmap_threshold = number("mmap_threshold", 0);
    if (mmap_threshold > GlibcSettings::kDefaultThreshold && limits.trim_threshold == 2 * mmap_threshold) {
      layout.history.raises = {{.threshold = mmap_threshold}};
    }
    for (const logformat::ReadThread& thread : layout.reading->record.threads) {
      add_cache_structure(*layout.reading, thread, StackId::none, layout.blocks);
    }
  }

  std::unique_ptr<GapRules> new_gap_rules(const HeapLayout& heap, Charges& charges) const override {
    return new_glibc_gap_rules(heap, charges);
  }

  std::vector<Range> trimmable_pages(const BlockMap& blocks, const Region& region) const override {
    return glibc_trimmable_pages(blocks, region);
  }

  // Tunables win over the older variables.
  std::vector<logformat::KeyValue> settings_in(const std::vector<logformat::KeyValue>& variables) const override {
    std::vector<logformat::KeyValue> found;
    for (const auto& [name, value] : variables) {
      if (const Setting* setting = find(name, &Setting::variable)) found.insert(found.begin(), {setting->name, value});
      if (name != "GLIBC_TUNABLES") continue;
      for (const auto item : absl::StrSplit(value, ':')) {
        const std::pair<std::string, std::string> pair = absl::StrSplit(item, absl::MaxSplits('=', 1));
        if (pair.first.starts_with(kTunablePrefix))
          found.push_back({pair.first.substr(kTunablePrefix.size()), pair.second});
      }
    }
    return found;
  }

  Environment variables_for(const Environment& settings) const override {
    if (settings.empty()) return {};
    const auto append = [](std::string* list, const auto& setting) {
      *list += fmt::format("{}{}={}", kTunablePrefix, setting.first, setting.second);
    };
    return {{"GLIBC_TUNABLES", absl::StrJoin(settings, ":", append)}};
  }

  // glibc ignores what it does not understand, and that would look like a setting without effect.
  std::string checked_value(const std::string& name, const std::string& typed) const override {
    const Setting* setting = find(name, &Setting::name);
    if (setting == nullptr) {
      std::string names;
      for (const Setting& known : facts.settings) names += known.name + ", ";
      throw Error(fmt::format("glibc has no setting '{}'; it takes {}malloc_trim and pool", name, names));
    }
    const uint64_t value = parse_size(typed);
    if (value > setting->most) throw Error(fmt::format("{} is at most {}", name, setting->most));
    return std::to_string(value);
  }

  bool depends_on_timers(const Environment& /*settings*/, const Environment& /*variables*/) const override {
    return false;
  }

  Purging purging(const Environment& /*settings*/) const override { return Purging::never; }

  std::string huge_page_setting(const Environment& settings) const override {
    return setting_or(settings, "hugetlb", "0") == "1" ? "glibc.malloc.hugetlb=1" : "";
  }

 private:
  const Setting* find(const std::string& word, std::string Setting::*field) const {
    const auto found = std::ranges::find(facts.settings, word, field);
    return word.empty() || found == facts.settings.end() ? nullptr : &*found;
  }
};

}  // namespace

const Allocator& glibc_allocator() {
  static const Glibc kAllocator(
      {.name = "glibc",
       .package = "libc6",
       .is_in_libc = true,
       .is_modelled = true,
       .has_trim = true,
       .settings = {{.name = "arena_max", .variable = "MALLOC_ARENA_MAX", .parameter = M_ARENA_MAX},
                    {.name = "arena_test", .variable = "MALLOC_ARENA_TEST", .parameter = M_ARENA_TEST},
                    {.name = "hugetlb"},
                    {.name = "mmap_max", .variable = "MALLOC_MMAP_MAX_", .parameter = M_MMAP_MAX, .most = INT32_MAX},
                    {.name = "mmap_threshold", .variable = "MALLOC_MMAP_THRESHOLD_", .parameter = M_MMAP_THRESHOLD},
                    {.name = "mxfast", .parameter = M_MXFAST, .most = 160},
                    {.name = "perturb", .variable = "MALLOC_PERTURB_", .parameter = M_PERTURB, .most = 255},
                    {.name = "tcache_count", .most = 65535},
                    {.name = "tcache_max"},
                    {.name = "tcache_unsorted_limit"},
                    {.name = "top_pad", .variable = "MALLOC_TOP_PAD_", .parameter = M_TOP_PAD},
                    {.name = "trim_threshold", .variable = "MALLOC_TRIM_THRESHOLD_", .parameter = M_TRIM_THRESHOLD}},
       .usual_trials = {"arena_max=1", "mmap_threshold=131072", "trim_threshold=131072", "tcache_count=0"},
       .remedial_trials = {{.settings = {{"mmap_threshold", "131072"}}},
                           {.settings = {{"mmap_threshold", "33554432"}}, .only_for = Cause::rounding},
                           {.settings = {{"tcache_count", "0"}}, .only_for = Cause::blocks_trim},
                           {.settings = {{"mxfast", "0"}}, .only_for = Cause::blocks_trim},
                           {.settings = {{"arena_max", "1"}}, .least_threads = 2, .caution = kContention},
                           {.settings = {{"arena_max", "2"}}, .least_threads = 3, .caution = kContention}}});
  return kAllocator;
}

}  // namespace mprofiler::analyzer
