#include "tracer/sources/probes/counter_names.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <strings.h>

#include <cmath>
#include <cstdlib>

#include "logformat/support/error.h"
#include "logformat/support/text.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/perf/perf_event.h"

namespace mprofiler::tracer {
namespace {

struct GenericEvent {
  std::string name, alias;
  uint32_t type;
  uint64_t config;
};

std::vector<GenericEvent> generic_events() {
  constexpr uint32_t kSoftware = PERF_TYPE_SOFTWARE, kHardware = PERF_TYPE_HARDWARE;
  std::vector<GenericEvent> events = {
      {"task-clock", "", kSoftware, PERF_COUNT_SW_TASK_CLOCK},
      {"cpu-clock", "", kSoftware, PERF_COUNT_SW_CPU_CLOCK},
      {"page-faults", "faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS},
      {"minor-faults", "", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MIN},
      {"major-faults", "", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
      {"context-switches", "cs", kSoftware, PERF_COUNT_SW_CONTEXT_SWITCHES},
      {"cpu-migrations", "migrations", kSoftware, PERF_COUNT_SW_CPU_MIGRATIONS},
      {"alignment-faults", "", kSoftware, PERF_COUNT_SW_ALIGNMENT_FAULTS},
      {"emulation-faults", "", kSoftware, PERF_COUNT_SW_EMULATION_FAULTS},
      {"cycles", "cpu-cycles", kHardware, PERF_COUNT_HW_CPU_CYCLES},
      {"instructions", "", kHardware, PERF_COUNT_HW_INSTRUCTIONS},
      {"cache-references", "", kHardware, PERF_COUNT_HW_CACHE_REFERENCES},
      {"cache-misses", "", kHardware, PERF_COUNT_HW_CACHE_MISSES},
      {"branches", "branch-instructions", kHardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
      {"branch-misses", "", kHardware, PERF_COUNT_HW_BRANCH_MISSES},
      {"bus-cycles", "", kHardware, PERF_COUNT_HW_BUS_CYCLES},
      {"ref-cycles", "", kHardware, PERF_COUNT_HW_REF_CPU_CYCLES},
      {"stalled-cycles-frontend", "idle-cycles-frontend", kHardware, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
      {"stalled-cycles-backend", "idle-cycles-backend", kHardware, PERF_COUNT_HW_STALLED_CYCLES_BACKEND}};
  // In the order of perf_hw_cache_id and perf_hw_cache_op_id.
  constexpr const char* kCaches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
  constexpr std::pair<const char*, const char*> kAccesses[] = {
      {"loads", "load"}, {"stores", "store"}, {"prefetches", "prefetch"}};
  for (uint64_t cache = 0; cache < std::size(kCaches); ++cache) {
    for (uint64_t access = 0; access < std::size(kAccesses); ++access) {
      const uint64_t config = cache | access << 8;
      events.push_back({fmt::format("{}-{}", kCaches[cache], kAccesses[access].first), "", PERF_TYPE_HW_CACHE, config});
      events.push_back({fmt::format("{}-{}-misses", kCaches[cache], kAccesses[access].second), "", PERF_TYPE_HW_CACHE,
                        config | PERF_COUNT_HW_CACHE_RESULT_MISS << 16});
    }
  }
  return events;
}

std::string sysfs_text(const std::string& path) { return std::string(trim(read_file(path).value_or(""))); }

std::optional<uint64_t> whole_number(const std::string& text, int base) {
  char* end = nullptr;
  const uint64_t value = std::strtoull(text.c_str(), &end, base);
  return !text.empty() && std::isxdigit(static_cast<unsigned char>(text[0])) && *end == 0 ? std::optional(value)
                                                                                          : std::nullopt;
}

// `format` reads "config:0-7,32-35": the value's bits go to those places, the lowest first.
void set_field(perf_event_attr& attributes, const std::string& format, const std::string& term, uint64_t value) {
  const std::string word = format.substr(0, format.find(':'));
  if (word != "config" && word != "config1" && word != "config2") throw Error(term + " is not supported");
  __u64& target = word == "config" ? attributes.config : word == "config1" ? attributes.config1 : attributes.config2;
  for (const int bit : parse_number_list(std::string_view(format).substr(std::min(format.size(), word.size() + 1)))) {
    target = (target & ~(1ULL << bit % 64)) | (value & 1) << bit % 64;
    value >>= 1;
  }
  if (value != 0) throw Error(fmt::format("the value of {} is too large", term));
}

void take_unit(CounterSpec& spec, const std::string& event_file) {
  const double scale = std::strtod(sysfs_text(event_file + ".scale").c_str(), nullptr);
  spec.unit = sysfs_text(event_file + ".unit");
  spec.scale = scale > 0 ? scale : 1;
  if (spec.unit != "MiB") return;
  spec.unit = "bytes";
  spec.scale = std::round(spec.scale * 0x1p20 * 1024) / 1024;
}

// `terms` are fields, such as "event=0x3c,edge", or the name of an event that stands for some.
void apply_terms(CounterSpec& spec, const std::string& folder, const std::string& terms, bool may_name_event) {
  for (const std::string& term : split_counter_list(terms)) {
    const std::string key = term.substr(0, term.find('='));
    const std::string event_file = fmt::format("{}/events/{}", folder, key);
    if (const std::string fields = key == term && may_name_event ? sysfs_text(event_file) : ""; !fields.empty()) {
      apply_terms(spec, folder, fields, false);
      take_unit(spec, event_file);
      continue;
    }
    const std::string format =
        key.starts_with("config") ? key + ":0-63" : sysfs_text(fmt::format("{}/format/{}", folder, key));
    const std::optional<uint64_t> value = key == term ? 1 : whole_number(term.substr(key.size() + 1), 0);
    if (!value) throw Error(fmt::format("{} needs a number", key));
    if (format.empty()) spec.unavailable = fmt::format("{} has no event or field {}", folder, key);
    if (!format.empty()) set_field(spec.parts.back().attributes, format, key, *value);
  }
}

void add_sysfs_part(CounterSpec& spec, const std::string& folder, const std::string& terms) {
  const auto type = static_cast<uint32_t>(whole_number(sysfs_text(folder + "/type"), 10).value_or(UINT32_MAX));
  spec.parts.push_back({event_attributes(type, 0), parse_number_list(sysfs_text(folder + "/cpumask"))});
  apply_terms(spec, folder, terms, true);
}

// "uncore_imc" and "imc" both cover uncore_imc_0, uncore_imc_1 and so on.
void add_unit_event(CounterSpec& spec, const std::string& sources, const std::string& unit, const std::string& terms) {
  for (const std::string& name : names_in_folder(sources)) {
    for (const std::string& pattern : {unit, unit + "_[0-9]*", "uncore_" + unit, "uncore_" + unit + "_[0-9]*"}) {
      if (fnmatch(pattern.c_str(), name.c_str(), 0) != 0) continue;
      add_sysfs_part(spec, fmt::format("{}/{}", sources, name), terms);
      break;
    }
  }
  if (spec.parts.empty()) spec.unavailable = "this machine has no performance monitoring unit " + unit;
}

void add_tracepoint(CounterSpec& spec, std::string name) {
  name[name.find(':')] = '/';
  spec.only_in_kernel = true;
  for (const char* root : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    if (const auto id = whole_number(sysfs_text(fmt::format("{}/events/{}/id", root, name)), 10)) {
      spec.parts = {{event_attributes(PERF_TYPE_TRACEPOINT, *id)}};
      return;
    }
  }
  spec.unavailable = "no such tracepoint is readable in /sys/kernel/tracing";
}

void add_plain_event(CounterSpec& spec, const std::string& sources, const std::string& name) {
  for (const GenericEvent& event : generic_events()) {
    if (strcasecmp(name.c_str(), event.name.c_str()) != 0 && (name != event.alias || name.empty())) continue;
    spec.parts = {{event_attributes(event.type, event.config)}};
    if (event.name.ends_with("-clock")) spec.unit = "ns";
    spec.only_in_kernel = event.name == "context-switches" || event.name == "cpu-migrations";
    return;
  }
  if (const auto raw = name.starts_with('r') ? whole_number(name.substr(1), 16) : std::nullopt) {
    spec.parts = {{event_attributes(PERF_TYPE_RAW, *raw)}};
    return;
  }
  if (name.find(':') != std::string::npos) return add_tracepoint(spec, name);
  for (const std::string& unit : names_in_folder(sources)) {
    const std::string folder = fmt::format("{}/{}", sources, unit);
    if (!sysfs_text(fmt::format("{}/events/{}", folder, name)).empty()) add_sysfs_part(spec, folder, name);
  }
  if (spec.parts.empty()) {
    throw Error("it is not known; see --list-probes, or give its code, as in cpu/event=0xd1,umask=0x20/");
  }
}

}  // namespace

CounterSpec parse_counter(const std::string& name, const std::string& sources) try {
  CounterSpec spec{name};
  const size_t open = name.find('/'), last = name.find_last_of("/:");
  const bool has_modifiers = last != std::string::npos && name.find_first_not_of("uk", last + 1) == std::string::npos;
  const std::string modifiers = has_modifiers ? name.substr(last + 1) : "";
  if (open == std::string::npos) {
    add_plain_event(spec, sources, has_modifiers ? name.substr(0, last) : name);
  } else if (const size_t close = name.find('/', open + 1); has_modifiers && close > open + 1 && last - close <= 1) {
    add_unit_event(spec, sources, name.substr(0, open), name.substr(open + 1, close - open - 1));
  } else {
    throw Error("write it as UNIT/EVENT/, with nothing but u or k after it");
  }
  if (modifiers != "u" && modifiers != "k") return spec;
  if (modifiers == "u" && spec.only_in_kernel) spec.unavailable = "it happens only in the kernel";
  for (CounterSpec::Part& part : spec.parts) {
    part.attributes.exclude_hv = 1;
    part.attributes.exclude_kernel = modifiers == "u" ? 1 : 0;
    part.attributes.exclude_user = modifiers == "k" ? 1 : 0;
  }
  return spec;
} catch (const Error& error) {
  throw Error(printable(fmt::format("counter '{}': {}", name, error.what())));
}

std::vector<std::string> split_counter_list(const std::string& list) {
  std::vector<std::string> names(1);
  bool is_between_slashes = false;
  for (const char letter : list) {
    is_between_slashes ^= letter == '/';
    if (letter == ',' && !is_between_slashes) {
      names.emplace_back();
    } else if (letter != ' ') {
      names.back() += letter;
    }
  }
  return names;
}

std::vector<std::string> known_counter_names() {
  std::vector<std::string> names;
  for (const GenericEvent& event : generic_events()) names.push_back(event.name);
  for (const std::string& unit : names_in_folder(kEventSources)) {
    for (const std::string& event : names_in_folder(fmt::format("{}/{}/events", kEventSources, unit))) {
      if (event.find('.') == std::string::npos) names.push_back(fmt::format("{}/{}/", unit, event));
    }
  }
  return names;
}

}  // namespace mprofiler::tracer
