#include "tracer/sources/perf/perf_stream.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <queue>

#include "logformat/support/error.h"
#include "tracer/os/clock.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

// PERF_FORMAT_LOST, which older headers lack.
constexpr uint64_t kReadLostCount = 1 << 4;
// A record is below 64 KiB.
constexpr size_t kSmallestSampleRing = 128 << 10;

void complete_attributes(StreamEvent& event, bool before_exec) {
  perf_event_attr& attributes = event.attributes;
  attributes.inherit = attributes.sample_id_all = attributes.use_clockid = attributes.disabled = 1;
  attributes.enable_on_exec = before_exec ? 1 : 0;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.sample_type |= kBasicSampleFields;
  attributes.read_format = kReadLostCount;
  if (!attributes.watermark) {
    attributes.watermark = 1;
    attributes.wakeup_watermark = std::min<size_t>(event.ring_bytes / 4, 2 * kSmallestSampleRing);
  }
}

}  // namespace

StreamEvent process_changes_event() {
  perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.mmap = attributes.comm = attributes.comm_exec = attributes.task = attributes.exclude_kernel = 1;
  return {attributes, 128 << 10};
}

StreamEvent with_stacks(perf_event_attr attributes, uint32_t stack_bytes) {
  constexpr size_t kAllRings = 64 << 20, kLargestRing = 8 << 20;
  constexpr uint32_t kMostStackBytes = 65528;
  attributes.sample_type |= kStackSampleFields;
  attributes.exclude_callchain_user = 1;
  attributes.sample_regs_user = kSampledRegisterMask;
  attributes.sample_stack_user = std::min(stack_bytes, kMostStackBytes) & ~7U;
  const size_t share = std::bit_floor(kAllRings / online_cpus().size());
  return {attributes, std::clamp(share, 8 * kSmallestSampleRing, kLargestRing)};
}

PerfStream::PerfStream(std::vector<StreamEvent> events, const std::vector<pid_t>& targets, bool before_exec)
    : events_(std::move(events)), poll_(epoll_create1(EPOLL_CLOEXEC)), wake_(eventfd(0, EFD_CLOEXEC)) {
  if (!poll_ || !wake_) throw_errno("cannot create a descriptor");
  for (size_t event = 0; event < events_.size(); ++event) {
    complete_attributes(events_[event], before_exec);
    for (const int cpu : online_cpus()) channels_.push_back({event, cpu});
  }

  // Threads are listed before any is opened: one that starts later inherits its events, and must not get them twice.
  std::vector<std::pair<pid_t, std::vector<pid_t>>> processes;
  for (const pid_t pid : with_all_descendants(targets)) processes.emplace_back(pid, thread_ids_of(pid));
  for (const auto& [pid, threads] : processes) {
    int error = 0;
    for (const pid_t tid : threads) {
      if (const int failure = open_thread(tid); failure != 0 && failure != ESRCH) error = failure;
    }
    const bool is_target = std::ranges::find(targets, pid) != targets.end();
    if (error != 0 && (is_target || error != EACCES)) throw Error(why_event_failed(error));
    if (error != 0) ++refused_;
    if (error == 0 && !before_exec) running_.push_back(pid);
  }
  std::erase_if(channels_, [](const Channel& channel) { return channel.threads.empty(); });

  constexpr unsigned kMostHalvings = 6;
  for (unsigned halvings = 0; !map_rings(halvings); ++halvings) {
    if (halvings == kMostHalvings) throw Error("cannot lock memory for its buffers; raise the limit with ulimit -l");
  }
  connect_rings();
  if (!before_exec) set_enabled(true);
}

int PerfStream::open_thread(pid_t tid) {
  for (Channel& channel : channels_) {
    perf_event_attr& attributes = events_[channel.event].attributes;
    Descriptor event = open_event_as_permitted(attributes, tid, channel.cpu);
    if (!event && attributes.read_format != 0 && channel.threads.empty() && errno != ESRCH) {
      attributes.read_format = 0;
      event = open_event_as_permitted(attributes, tid, channel.cpu);
    }
    if (!event) return errno;
    channel.threads.push_back(std::move(event));
  }
  return 0;
}

// The allowance of locked memory is for all rings together, so they shrink together.
bool PerfStream::map_rings(unsigned halvings) {
  for (Channel& channel : channels_) channel.ring.reset();
  for (Channel& channel : channels_) {
    const size_t wanted = events_[channel.event].ring_bytes;
    const size_t bytes = std::max(wanted >> halvings, std::min(wanted, kSmallestSampleRing));
    channel.ring = PerfRing::map(channel.threads.front(), bytes);
    if (!channel.ring) return false;
  }
  return true;
}

void PerfStream::connect_rings() {
  // Edge-triggered, because an event whose thread has ended is ready for ever while others still fill its ring.
  epoll_event edge{.events = EPOLLIN | EPOLLET};
  epoll_ctl(poll_.get(), EPOLL_CTL_ADD, wake_.get(), &edge);
  for (const Channel& channel : channels_) {
    const int owner = channel.threads.front().get();
    epoll_ctl(poll_.get(), EPOLL_CTL_ADD, owner, &edge);
    for (const Descriptor& thread : channel.threads) {
      if (thread.get() != owner && ioctl(thread.get(), PERF_EVENT_IOC_SET_OUTPUT, owner) != 0) {
        throw_errno("cannot share a buffer between threads");
      }
    }
  }
}

bool PerfStream::wait(const std::stop_token& stop, int timeout_milliseconds) {
  const std::stop_callback wake(stop, [this] { eventfd_write(wake_.get(), 1); });
  epoll_event ready[64];
  epoll_wait(poll_.get(), ready, std::size(ready), timeout_milliseconds);
  return !stop.stop_requested();
}

void PerfStream::drain(const std::function<void(size_t, const PerfRecord&)>& visit) {
  // Whatever led to a record from before now is in its ring by now. Later ones could overtake their causes.
  const uint64_t now = monotonic_nanoseconds();
  using Next = std::pair<uint64_t, Channel*>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> oldest;
  const auto enqueue = [&](Channel& channel) {
    const std::string_view bytes = channel.ring ? channel.ring->front() : "";
    const uint64_t time = bytes.empty() ? UINT64_MAX : decode_perf_record(bytes).time;
    if (time <= now) oldest.emplace(time, &channel);
  };
  for (Channel& channel : channels_) enqueue(channel);
  while (!oldest.empty()) {
    Channel& channel = *oldest.top().second;
    oldest.pop();
    const PerfRecord record = decode_perf_record(channel.ring->front());
    channel.announced_lost += record.lost;
    visit(channel.event, record);
    channel.ring->pop();
    enqueue(channel);
  }
}

void PerfStream::set_enabled(bool enabled) {
  const unsigned long request = enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
  for (const Channel& channel : channels_) {
    for (const Descriptor& thread : channel.threads) ioctl(thread.get(), request, 0);
  }
}

uint64_t PerfStream::lost(size_t event) const {
  uint64_t total = 0;
  for (const Channel& channel : channels_) {
    if (channel.event != event) continue;
    uint64_t counted = 0;
    for (const Descriptor& thread : channel.threads) {
      uint64_t value_and_lost[2] = {};
      if (read(thread.get(), value_and_lost, sizeof value_and_lost) > 0) counted += value_and_lost[1];
    }
    total += std::max(counted, channel.announced_lost);
  }
  return total;
}

}  // namespace mprofiler::tracer
