#include "tracer/sources/waits/waits_source.h"

#include <fmt/core.h>

#include <condition_variable>
#include <thread>

#include "tracer/os/console.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/waits/watcher.h"

namespace mprofiler::tracer {
namespace {

constexpr int64_t kDefaultDiscoveryLimit = 16;

class WaitsSource : public Source {
 public:
  WaitsSource(Recording& recording, const std::string& source, size_t discovery_limit)
      : context_(recording, discovery_limit) {
    std::string why_no_bpf;
    try {
#ifdef MPROFILER_WITHOUT_BPF
      if (source == "auto" || source == "bpf") throw Error(MPROFILER_WITHOUT_BPF);
#else
      if (source == "auto" || source == "bpf") watcher_ = make_bpf_watcher(context_, discovery_limit > 0);
#endif
    } catch (const Error& error) {
      if (source == "bpf") throw Error(fmt::format("--waits-source bpf: {}; try --waits-source proc", error.what()));
      why_no_bpf = error.what();
    }
    if (!watcher_) watcher_ = make_proc_watcher(context_, source != "proc-only");
    if (!why_no_bpf.empty()) {
      say("waits are sampled from /proc, which does not show who ended them: " + why_no_bpf);
      context_.wait_log.note_missing("BPF was not used: " + why_no_bpf + ".");
    }
    if (discovery_limit == 0) context_.wait_log.note_missing("Discovery was turned off.");
  }

  void start(const std::vector<pid_t>& targets, bool before_exec) override {
    context_.wait_log.close_interval(context_.now());
    for (const pid_t pid : targets)
      context_.processes.add(pid, WatchedProcess::Role::target)->awaits_exec = before_exec;
    // A launched target must be watched before it runs. For the others there is no hurry, but more to read.
    if (before_exec) watcher_->watch(context_.processes.take_new());
    thread_ = std::jthread([this, running = before_exec ? std::vector<pid_t>() : targets](const std::stop_token& stop) {
      try {
        add_present_descendants(running);
        run(stop);
      } catch (const std::exception& error) {
        const std::string text = fmt::format("The recording of waits stopped early: {}.", error.what());
        context_.wait_log.note_missing(text, false);
        say(text);
      }
    });
    pthread_setname_np(thread_.native_handle(), "mprofiler-waits");
  }

  // An interval ends at each mark, so that phases can be told apart exactly.
  void sample_now(pid_t /*pid*/) override {
    const std::lock_guard lock(mutex_);
    is_cut_wanted_ = true;
    changed_.notify_one();
  }

  void finish() override { thread_ = {}; }

 private:
  void add_present_descendants(const std::vector<pid_t>& targets) {
    // The targets come first, so that no child slips through between the listing and the watching.
    watcher_->watch(context_.processes.take_new());
    for (const pid_t pid : with_all_descendants(targets)) {
      if (!context_.processes.find(pid)) context_.processes.add(pid, WatchedProcess::Role::descendant);
    }
  }

  void run(const std::stop_token& stop) {
    const uint64_t interval = std::max(context_.wait_log.recording().settings().interval, 10 * kMillisecond);
    uint64_t next_cut = 0;
    for (bool is_last = false; !is_last;) {
      watcher_->watch(context_.processes.take_new());
      const uint64_t pause = watcher_->poll();
      context_.resources.read_watch_lists();
      context_.discovery.search();

      const uint64_t now = context_.now();
      if (next_cut == 0) next_cut = (now / interval + 1) * interval;
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, std::chrono::nanoseconds(std::min(pause, std::max(next_cut, now) - now)),
                        [this] { return is_cut_wanted_; });
      is_last = stop.stop_requested();
      const bool is_cut_wanted = std::exchange(is_cut_wanted_, false);
      lock.unlock();

      if (!is_last && !is_cut_wanted && context_.now() < next_cut) continue;
      context_.wait_log.close_interval(watcher_->settle(is_last));
      context_.processes.sweep();
      next_cut = 0;
    }
  }

  WaitContext context_;
  std::unique_ptr<Watcher> watcher_;

  std::mutex mutex_;  // guards the flag
  std::condition_variable_any changed_;
  bool is_cut_wanted_ = false;
  std::jthread thread_;
};

void add_waits_options(OptionTable& options) {
  options.section("Waits")
      .flag("waits", "Record what each thread waits for, and who wakes it")
      .value("waits-source", "S",
             "bpf (exact; needs privilege), proc (sampled), proc-only (also without perf), or auto (default)")
      .value("discover", "N",
             fmt::format("Also record the waits of up to N processes that talk to the target (default: {})",
                         kDefaultDiscoveryLimit))
      .flag("no-discover", "Record the waits of the target and its descendants only");
}

SourceMaker choose_waits(const Arguments& arguments, const Settings& /*settings*/) {
  for (const std::string name : {"waits-source", "discover", "no-discover"}) {
    if (arguments.has(name) && !arguments.has("waits")) throw Error("--" + name + " needs --waits");
  }
  if (!arguments.has("waits")) return nullptr;
  const std::string source = arguments.text("waits-source").value_or("auto");
  if (source != "auto" && source != "bpf" && source != "proc" && source != "proc-only") {
    throw Error(fmt::format("--waits-source: '{}' is not a source; use auto, bpf, proc or proc-only", source));
  }
  size_t limit = arguments.integer("discover", 0, 4096).value_or(kDefaultDiscoveryLimit);
  if (arguments.has("no-discover")) limit = 0;
  return [=](Recording& recording) { return std::make_unique<WaitsSource>(recording, source, limit); };
}

}  // namespace

SourceKind waits_source() { return {add_waits_options, choose_waits}; }

}  // namespace mprofiler::tracer
