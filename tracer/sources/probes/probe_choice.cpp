#include "tracer/sources/probes/probe_choice.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "logformat/support/text.h"
#include "tracer/sources/perf/perf_event.h"
#include "tracer/sources/probes/counter_probe.h"
#include "tracer/sources/probes/plugin_host.h"
#include "tracer/sources/probes/probe_kinds.h"

namespace mprofiler::tracer {
namespace {

constexpr const char* kDefaultCounters[] = {"task-clock",   "page-faults",  "context-switches", "cycles",
                                            "instructions", "cache-misses", "dTLB-load-misses"};

std::vector<ProbeKind> built_in_probes() {
  std::vector<ProbeKind> kinds = process_probes();
  std::ranges::move(system_probes(), std::back_inserter(kinds));
  return kinds;
}

std::vector<std::string> listed_names(const Arguments& arguments, const std::string& option) {
  std::vector<std::string> names;
  for (const std::string& list : arguments.all(option)) {
    std::ranges::copy(split_counter_list(list), std::back_inserter(names));
  }
  return names;
}

void choose_counters(const Arguments& arguments, ProbeChoice& choice) {
  const auto add = [&](CounterSpec spec, bool is_asked_for) {
    spec.is_asked_for = is_asked_for;
    const auto same = std::ranges::find(choice.counters, spec.name, &CounterSpec::name);
    if (same != choice.counters.end()) same->is_asked_for = true;
    if (same == choice.counters.end()) choice.counters.push_back(std::move(spec));
  };
  for (const char* name : kDefaultCounters) {
    if (!arguments.has("no-counters")) add(parse_counter(name), false);
  }
  for (const std::string& name : listed_names(arguments, "counter")) add(parse_counter(name), true);
  for (const std::string& name : listed_names(arguments, "system-counter")) {
    CounterSpec spec = parse_counter(name);
    spec.name = "system:" + name;
    for (CounterSpec::Part& part : spec.parts) {
      if (part.cpus.empty()) part.cpus = online_cpus();
    }
    add(std::move(spec), true);
  }
}

void choose_built_in_probes(const Arguments& arguments, ProbeChoice& choice) {
  const std::vector<std::string> asked = listed_names(arguments, "probe");
  std::set<std::string> unknown(asked.begin(), asked.end());
  const auto is_named = [&](const std::string& name) {
    unknown.erase(name);
    return std::ranges::find(asked, name) != asked.end();
  };
  const bool wants_all = is_named("all"), wants_system = is_named("system");
  std::string names;
  for (ProbeKind& kind : built_in_probes()) {
    names += kind.name + ", ";
    kind.is_asked_for = is_named(kind.name);
    if (kind.is_asked_for || wants_all || (kind.group == ProbeKind::Group::system && wants_system) ||
        (kind.group == ProbeKind::Group::standard && !arguments.has("no-probes"))) {
      choice.probes.push_back(kind);
    }
  }
  if (!unknown.empty()) {
    throw Error(
        fmt::format("--probe: there is no probe '{}'; use {}system or all", printable(*unknown.begin()), names));
  }
}

void choose_user_probes(const Arguments& arguments, ProbeChoice& choice) {
  std::set<std::string> taken{kCounterSource, "program", "heap"};
  for (const ProbeKind& kind : built_in_probes()) taken.insert(kind.name);
  const auto add = [&](ProbeKind kind) {
    const std::string wanted = kind.name;
    for (int number = 2; !taken.insert(kind.name).second; ++number) kind.name = wanted + std::to_string(number);
    choice.probes.push_back(std::move(kind));
  };
  for (const std::string& text : arguments.all("probe-command")) add(command_probe(text));
  for (const std::string& text : arguments.all("probe-plugin")) add(plugin_probe(text));
}

std::string why_probe_fails(const ProbeKind& kind) try {
  const std::unique_ptr<Probe> probe = kind.make({{getpid()}});
  ProbeSample sample;
  probe->prepare();
  probe->measure_at_once(getpid(), sample);
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace

void add_probe_options(OptionTable& options) {
  options.section("Counters and probes")
      .flag("list-probes", "List the probes and counters that this machine offers")
      .value("probe", "NAME,...", "Also run these probes; 'system' and 'all' stand for several")
      .value("counter", "EVENT,...", "Also count these events, named as in perf")
      .value("system-counter", "EVENT,...", "Count these events for the whole machine")
      .value("probe-command", "[NAME=]COMMAND", "Record the numbers that a shell command prints; may repeat")
      .value("probe-plugin", "FILE[=ARG]", "Record what a plugin measures (mprofiler_probe.h); may repeat")
      .flag("per-process", "Keep each process's values of the probes, besides their sum")
      .flag("no-probes", "Leave out the default probes")
      .flag("no-counters", "Leave out the default counters")
      .value(kPluginHostOption, "FILE", "");
}

ProbeChoice choose_probes(const Arguments& arguments) {
  ProbeChoice choice{.per_process = arguments.has("per-process")};
  choose_counters(arguments, choice);
  choose_built_in_probes(arguments, choice);
  choose_user_probes(arguments, choice);
  return choice;
}

std::string probe_listing() {
  std::string text = "Probes, for --probe (* runs by default):\n";
  for (const ProbeKind& kind : built_in_probes()) {
    const std::string failure = why_probe_fails(kind);
    text += fmt::format("  {} {:<10}{}\n", kind.group == ProbeKind::Group::standard ? '*' : ' ', kind.name,
                        failure.empty() ? kind.summary : "unavailable: " + failure);
  }

  text += "\nCounters, for --counter and --system-counter:\n";
  size_t hidden = 0;
  for (const std::string& name : known_counter_names()) {
    const bool is_default = std::ranges::find(kDefaultCounters, name) != std::end(kDefaultCounters);
    std::string failure;
    try {
      failure = CounterProbe({parse_counter(name)}, {{getpid()}}).counters().front().spec.unavailable;
    } catch (const Error& error) {
      failure = error.what();
    }
    if (!failure.empty() && !is_default) {
      ++hidden;
      continue;
    }
    text += fmt::format("  {} {}\n", is_default ? '*' : ' ',
                        failure.empty() ? name : fmt::format("{:<20}unavailable: {}", name, failure));
  }
  if (hidden > 0)
    text += fmt::format("{} more of perf's names are unavailable on this machine or to this user.\n", hidden);
  return text;
}

}  // namespace mprofiler::tracer
