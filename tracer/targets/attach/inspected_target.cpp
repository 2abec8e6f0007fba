#include "tracer/targets/attach/inspected_target.h"

#include <fmt/core.h>

#include <csignal>
#include <utility>

#include "logformat/support/units.h"
#include "tracer/inspect/process/running_heap.h"
#include "tracer/os/console.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/heap/store_reading.h"
#include "tracer/sources/process_image.h"
#include "tracer/targets/attach/find_processes.h"

namespace mprofiler::tracer {
namespace {

// Signals are blocked, so one that was sent stays pending.
bool is_interrupted() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGHUP, SIGQUIT},
                             [&](int signal) { return sigismember(&pending, signal) == 1; });
}

// The share was measured before the pause, so as not to prolong it. What has come or gone since is the process's own.
void bring_up_to_date(logformat::ProcessShare& share, uint64_t rss_anon) {
  const uint64_t before = std::exchange(share.rss_anon, rss_anon);
  for (uint64_t* figure : {&share.anon, &share.private_bytes}) *figure = std::max(*figure + rss_anon, before) - before;
}

void inspect_process(pid_t pid, std::optional<MeteredProcess> metered, InspectionLog& log) {
  if (is_interrupted()) throw Error("interrupted");
  const Settings& settings = log.recording().settings();
  RunningHeap heap(pid);
  ResidencySampler sampler(pid);
  logformat::Process record{.pid = static_cast<uint32_t>(pid)};
  complete_from_proc(record);

  std::optional<logformat::Residency> sample;
  const auto take_sample = [&](const InspectedProcess& process) {
    std::vector<uint64_t> stacks = metered ? metered->stack_addresses : std::vector<uint64_t>();
    for (const InspectedThread& thread : process.threads()) stacks.push_back(thread.stack_pointer);
    std::ranges::sort(stacks);
    sample = sampler.sample({.stack_addresses = stacks}, true);
  };
  std::optional<HeapReading> reading = heap.read(
      {.wants_references = settings.records_references, .while_still = take_sample, .is_cancelled = is_interrupted});
  if (!reading) throw Error("interrupted");
  if (!sample) throw Error("the kernel does not say which of its pages are resident");
  if (metered) bring_up_to_date(metered->share, sample->rss_anon);
  std::optional<HeapReferences> references;
  ModuleCatalogue modules = module_catalogue_for(settings);
  if (settings.records_references) references = heap.take_references(*reading, modules);
  log.add(heap.readers(), std::move(record), std::move(*sample), std::move(*reading), std::move(references),
          std::move(metered));
}

}  // namespace

InspectedTarget::InspectedTarget(std::vector<pid_t> pids)
    : pids_(std::move(pids)), command_(command_of(pids_.front())) {}

std::string InspectedTarget::name() const { return program_name(pids_.front(), command_); }

void InspectedTarget::inspect(InspectionLog& log) {
  // The shares of a page add up only if all are measured at nearly the same time.
  std::map<pid_t, std::optional<MeteredProcess>> metered;
  for (const pid_t pid : pids_) metered[pid] = log.meter().measure(pid);
  for (const pid_t pid : pids_) {
    const std::string name = describe_process(pid);
    try {
      inspect_process(pid, std::move(metered[pid]), log);
    } catch (const Error& error) {
      const std::string text = fmt::format("cannot inspect {}: {}", name, error.what());
      if (log.totals().pids.empty() && (pid == pids_.back() || is_interrupted())) throw Error(text);
      // Among a server's workers, one may well end while we get round to it.
      log.recording().add_notice({.text = text, .incomplete = !live_threads_of(pid).empty()});
      if (is_interrupted()) return;
    }
  }
  if (const size_t left_out = with_all_descendants(pids_).size(); left_out > pids_.size()) {
    say(fmt::format("the total leaves out {}; --all includes them", counted(left_out - pids_.size(), "child process")));
  }
}

}  // namespace mprofiler::tracer
