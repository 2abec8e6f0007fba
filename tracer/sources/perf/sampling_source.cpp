#include "tracer/sources/perf/sampling_source.h"

#include <fmt/core.h>

#include <bit>
#include <thread>

#include "logformat/log/probe_records.h"
#include "logformat/support/background.h"
#include "logformat/support/units.h"
#include "tracer/recording/recording.h"
#include "tracer/sources/perf/perf_stream.h"
#include "tracer/sources/perf/sample_stacks.h"

namespace mprofiler::tracer {
namespace {

using logformat::StackSample;

constexpr int64_t kDefaultFrequency = 99, kHighestFrequency = 20'000, kHighestPythonFrequency = 1000;
// A prime, so that it does not fall in step with a loop over a few arrays.
constexpr int64_t kDefaultFaultPeriod = 17;

struct SampledEvent {
  const char* option;
  const char* remedy;  // for lost samples
  StackSample::Type type;
  uint64_t weight;
  StreamEvent event;
  bool adds_python = false;
  uint64_t recorded = 0, lost = 0;
};

std::vector<SampledEvent> sampled_events(const Arguments& arguments, const Settings& settings) {
  const auto stack_bytes = arguments.size("stack-bytes");
  if (stack_bytes && (*stack_bytes < 256 || *stack_bytes > 64 << 10)) {
    throw Error("--stack-bytes must be between 256 bytes and 64 KiB");
  }
  const auto frequency = arguments.integer("frequency", 1, kHighestFrequency);
  const auto fault_period = arguments.integer("fault-period", 1, INT32_MAX);
  if (frequency && !arguments.has("cpu")) throw Error("--frequency needs --cpu");
  if (fault_period && !arguments.has("faults")) throw Error("--fault-period needs --faults");

  std::vector<SampledEvent> events;
  if (arguments.has("cpu")) {
    perf_event_attr clock = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    clock.sample_period = 1'000'000'000 / frequency.value_or(kDefaultFrequency);
    events.push_back({"--cpu", "lower --frequency", StackSample::Type::cpu, 1,
                      with_stacks(clock, stack_bytes.value_or(frequency > 1000 ? 16 << 10 : 64 << 10))});
    // Room for a fifth of a second is enough, and a smaller ring is quicker to set up.
    StreamEvent& event = events.back().event;
    const size_t needed = (200'000'000 / clock.sample_period + 8) * (event.attributes.sample_stack_user + 1024);
    event.ring_bytes = std::min(event.ring_bytes, std::bit_ceil(needed));
    // Python's frames must be read at once, so each sample wakes the tracer.
    events.back().adds_python = settings.records_python && frequency.value_or(0) <= kHighestPythonFrequency;
    if (events.back().adds_python) event.attributes.wakeup_watermark = event.attributes.watermark = 1;
  }
  if (arguments.has("faults")) {
    perf_event_attr faults = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    faults.sample_period = fault_period.value_or(kDefaultFaultPeriod);
    events.push_back({"--faults", "raise --fault-period", StackSample::Type::fault, faults.sample_period,
                      with_stacks(faults, stack_bytes.value_or(16 << 10))});
  }
  return events;
}

class StackSampler final : public Source {
 public:
  StackSampler(Recording& recording, std::vector<SampledEvent> events)
      : recording_(recording), events_(std::move(events)) {}

  void start(const std::vector<pid_t>& targets, bool before_exec) override {
    std::vector<StreamEvent> wanted;
    wanted.reserve(events_.size() + 1);
    for (const SampledEvent& sampled : events_) wanted.push_back(sampled.event);
    wanted.push_back(process_changes_event());
    try {
      stream_ = std::make_unique<PerfStream>(std::move(wanted), targets, before_exec);
    } catch (const Error& error) {
      throw Error(fmt::format("{} cannot take samples: {}", events_.front().option, error.what()));
    }
    if (!stream_->sees_kernel(0)) {
      recording_.add_notice({"samples leave out what happens in the kernel; that needs root or CAP_PERFMON"});
    }
    if (const size_t refused = stream_->refused_processes(); refused > 0) {
      recording_.add_notice({fmt::format("{} child processes are not sampled: they belong to another user", refused)});
    }
    reader_ = std::jthread(std::bind_front(&StackSampler::read_samples, this));
  }

  void finish() override { reader_ = {}; }

 private:
  void read_samples(const std::stop_token& stop) {
    // Soon enough to open a library before a short-lived program deletes it.
    constexpr int kPauseMilliseconds = 50;
    const bool is_in_foreground = sched_getscheduler(0) == SCHED_OTHER;
    run_in_background();
    SampleStacks stacks(recording_);
    PythonSamples python(recording_.python_codes());
    for (const pid_t pid : stream_->running_processes()) stacks.maps().read_process(pid);
    bool expects_kernel_frames = events_.front().type == StackSample::Type::cpu && stream_->sees_kernel(0);
    const auto take = [&](size_t event, const PerfRecord& record) {
      if (event == events_.size()) {
        stacks.maps().follow(record);
        python.follow(record);
        if (record.type == PERF_RECORD_COMM && (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
          recording_.log().add(logformat::Exec{static_cast<uint32_t>(record.pid), recording_.time_of(record.time)});
        }
      } else if (record.type == PERF_RECORD_SAMPLE) {
        if (std::exchange(expects_kernel_frames, false)) recording_.symbolizer().expect_kernel_frames();
        add_sample(events_[event], record, stacks.stack_of(record, events_[event].adds_python ? &python : nullptr));
      } else if (record.type == PERF_RECORD_LOST) {
        add_lost(events_[event], record.lost, recording_.time_of(record.time), stacks);
      } else if (record.type == PERF_RECORD_THROTTLE) {
        recording_.add_notice({"the kernel throttled sampling, so their count is too low; lower --frequency"});
      }
    };
    for (bool may_return = is_in_foreground; stream_->wait(stop, kPauseMilliseconds);) {
      stream_->drain(take);
      // In the background it would wait for a free core, and come too late for Python's frames.
      if (const sched_param none{}; python.has_seen_python() && std::exchange(may_return, false))
        sched_setscheduler(0, SCHED_OTHER, &none);
    }
    stream_->set_enabled(false);
    stream_->drain(take);
    report_losses(stacks);
  }

  void add_sample(SampledEvent& event, const PerfRecord& record, logformat::StackId stack) {
    ++event.recorded;
    last_time_ = recording_.time_of(record.time);
    recording_.log().add(StackSample{event.type, last_time_, static_cast<uint32_t>(record.pid),
                                     static_cast<uint32_t>(record.tid), stack, event.weight, record.address});
  }

  // They keep their weight, so that totals and shares stay right.
  void add_lost(SampledEvent& event, uint64_t count, uint64_t time, SampleStacks& stacks) {
    if (count == 0) return;
    event.lost += count;
    recording_.log().add(StackSample{.type = event.type,
                                     .time = time,
                                     .stack = stacks.labelled_stack("[lost samples]"),
                                     .weight = count * event.weight});
  }

  void report_losses(SampleStacks& stacks) {
    for (size_t index = 0; index < events_.size(); ++index) {
      SampledEvent& event = events_[index];
      add_lost(event, stream_->lost(index) - event.lost, last_time_, stacks);
      if (event.lost > 0) {
        recording_.add_notice(
            {fmt::format("{} lost {} of {} samples, shown as [lost samples]; {} or lower --stack-bytes", event.option,
                         format_count(event.lost), format_count(event.lost + event.recorded), event.remedy)});
      } else if (event.recorded == 0) {
        recording_.add_notice({fmt::format("{} took no samples: the program ran too briefly", event.option)});
      }
    }
    if (stream_->lost(events_.size()) > 0) {
      recording_.add_notice({"some changes to the target's code mappings were missed; samples there may be [unknown]"});
    }
  }

  Recording& recording_;
  std::vector<SampledEvent> events_;  // the stream has the process changes after these
  std::unique_ptr<PerfStream> stream_;
  uint64_t last_time_ = 0;
  std::jthread reader_;
};

void add_sampling_options(OptionTable& options) {
  options.section("Stack samples")
      .flag("cpu", "Sample the stacks of running threads")
      .value("frequency", "HZ", fmt::format("Samples per second of CPU time (default: {})", kDefaultFrequency))
      .flag("faults", "Sample the stacks and addresses of page faults")
      .value("fault-period", "N", fmt::format("Sample every Nth fault (default: {})", kDefaultFaultPeriod))
      .value("stack-bytes", "SIZE", "Stack copied per sample (default: 64K; 16K for faults and above 1000 Hz)");
}

SourceMaker choose_sampling(const Arguments& arguments, const Settings& settings) {
  const std::vector<SampledEvent> events = sampled_events(arguments, settings);
  if (events.empty()) return nullptr;
  return [events](Recording& recording) { return std::make_unique<StackSampler>(recording, events); };
}

}  // namespace

SourceKind sampling_source() { return {add_sampling_options, choose_sampling}; }

}  // namespace mprofiler::tracer
