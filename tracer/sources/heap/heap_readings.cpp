#include "tracer/sources/heap/heap_readings.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/support/units.h"
#include "tracer/os/console.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/heap/store_reading.h"

namespace mprofiler::tracer {
namespace {

// A periodic reading may only have come at a bad moment. What happens this often is here to stay.
constexpr unsigned kLastingFailures = 3;
// A user will want to know of a pause this long.
constexpr uint64_t kLongPause = 1'000'000'000;

// Before compression, and generous.
uint64_t bytes_in_log(const HeapReading& reading, const logformat::Residency& sample) {
  constexpr uint64_t kPerEntry = 6, kPerRecord = 64;
  uint64_t entries = reading.runs.size() + reading.regions.size() + reading.slabs.size() + reading.free_runs.size() +
                     reading.metadata.size() + reading.unread.size();
  for (const logformat::Mapping& mapping : sample.mappings) entries += mapping.runs.size() / 2;
  const uint64_t records = reading.record.kinds.size() + reading.record.threads.size() + sample.mappings.size();
  return entries * kPerEntry + records * kPerRecord;
}

}  // namespace

HeapReadings::HeapReadings(ProcessImage& image, ReadingSchedule& schedule, ReadingSchedule::Image plan)
    : image_(image),
      recording_(image.sink().recording()),
      schedule_(schedule),
      plan_(plan),
      modules_(module_catalogue_for(recording_.settings())) {
  if (!plan_.is_first_urgent) postpone();
}

void HeapReadings::report_failure(const std::string& reason) {
  if (!plan_.is_paused() || std::exchange(has_reported_failure_, true)) return;
  recording_.add_notice(
      {fmt::format("the heap of {} could not be read, so some moments have no {}: {}", image_.record().executable,
                   plan_.needs_reading ? "ledger" : "references", reason)});
}

bool HeapReadings::find_heap() {
  if (!heap_) heap_.emplace(image_.pid());
  if (!heap_->readers().all().empty()) return true;
  const std::vector<std::string> refusals = heap_->readers().refusals();
  heap_.reset();
  if (!refusals.empty()) throw Error(refusals.front());
  return false;
}

RunningHeap::Options HeapReadings::options_for(const Request& request) const {
  using Stopping = RunningHeap::Stopping;
  RunningHeap::Options options{.stopping = Stopping::unchecked,
                               .wants_blocks_in_use = plan_.needs_reading,
                               .wants_references = plan_.wants_references};
  if (plan_.is_paused() && !request.are_calls_held) {
    options.stopping = request.why_not_to_pause ? Stopping::never : Stopping::if_needed;
    options.waiting_thread = thread_with_own_id(image_.pid(), request.waiting_thread);
  }
  if (!plan_.is_paused()) {
    const uint64_t limit = thread_cpu_time() + ReadingSchedule::longest_correction(request.occasion, recording_.now());
    options.is_cancelled = [&request, limit] { return request.has_new_calls() || thread_cpu_time() > limit; };
  }
  return options;
}

std::optional<HeapReadings::Result> HeapReadings::attempt(const Request& request) {
  if (!find_heap()) return std::nullopt;
  std::optional<logformat::Residency> sample;
  RunningHeap::Options options = options_for(request);
  options.while_still = [&](const InspectedProcess& process) {
    if (plan_.is_paused()) request.take_in_calls();
    std::vector<uint64_t> stack_addresses;
    for (const InspectedThread& thread : process.threads()) stack_addresses.push_back(thread.stack_pointer);
    sample = image_.take_sample_for_reading(reason_of(request.occasion), std::move(stack_addresses));
    if (sample) sample->still = !request.has_new_calls();
  };
  std::optional<HeapReading> reading = heap_->read(options);
  if (!reading) throw Error("its threads kept running, and " + request.why_not_to_pause.value_or("it was not paused"));
  if (!sample) throw Error("its page tables cannot be read");
  if (!plan_.is_paused() && !sample->still) throw Error("it made calls meanwhile");
  for (const std::string& refusal : heap_->readers().refusals()) report_failure(refusal);
  Result result{.reading = std::move(*reading), .sample = std::move(*sample)};
  if (plan_.wants_references) {
    const WaitingThread waiting{.tid = options.waiting_thread, .is_exiting = request.occasion == Occasion::end};
    result.references = heap_->take_references(result.reading, modules_, waiting);
  }
  // Its main allocator may not have started yet.
  if (result.reading.record.allocator != image_.record().allocator) heap_.reset();
  return result;
}

bool HeapReadings::has_room_for(const Result& result) {
  const std::optional<uint64_t> limit = recording_.settings().max_size;
  if (!limit) return true;
  recording_.log().flush_and_wait();
  // The last quarter is for the calls that follow, their symbols and the end of the log.
  const uint64_t bytes =
      bytes_in_log(result.reading, result.sample) + (result.references ? result.references->bytes_in_log() : 0);
  if (recording_.log().bytes_written() + bytes < *limit - *limit / 4) return true;
  report_failure("the reading would not fit --max-size");
  return false;
}

// The calls of a full recording give the blocks in use, and only a sound reading may correct its model.
void HeapReadings::store_beside_calls(Result& result) {
  logformat::Reading& record = result.reading.record;
  if (result.references) {
    std::move(*result.references).write(recording_.log(), record.sample, record.problems);
    const auto is_in_use = [](const logformat::BlockKind& kind) {
      return kind.state == logformat::BlockKind::State::in_use;
    };
    std::erase_if(result.reading.runs, [&](const HeapReading::Run& run) { return is_in_use(record.kinds[run.kind]); });
    for (logformat::BlockKind& kind : record.kinds) kind.blocks = is_in_use(kind) ? 0 : kind.blocks;
    record.has_blocks_in_use = false;
    result.reading.objects.reset();
  }
  if (record.problems.empty() && result.sample.still) store_reading(recording_, std::move(result.reading));
}

void HeapReadings::store(Result& result) {
  if (const uint64_t pause = result.reading.record.pause; pause >= kLongPause && !has_reported_pause_) {
    has_reported_pause_ = true;
    say(fmt::format("reading its heap paused {} for {}; {}", describe_process(image_.pid()), format_duration(pause),
                    plan_.wants_references ? "that is the cost of --references" : "--no-readings turns readings off"));
  }
  image_.add_sample(result.sample, [&](uint32_t index) {
    result.reading.record.sample = index;
    if (!plan_.needs_reading) return store_beside_calls(result);
    store_reading(recording_, std::move(result.reading), std::move(result.references));
  });
  // The check of the log's size knows nothing of records that are still on their way.
  if (recording_.settings().max_size) recording_.log().flush_and_wait();
}

std::optional<logformat::Residency> HeapReadings::read(const Request& request) {
  const uint64_t began = recording_.now();
  const bool is_last_chance = request.occasion != Occasion::periodic || failures_in_row_ + 1 >= kLastingFailures;
  std::optional<Result> result;
  try {
    result = attempt(request);
  } catch (const Error& error) {
    if (is_last_chance && image_.rss_anon()) report_failure(error.what());
  }
  const bool is_sound = result && result->reading.record.problems.empty();
  failures_in_row_ = is_sound ? 0 : failures_in_row_ + 1;
  const bool is_kept = result && (is_sound || (plan_.is_paused() && is_last_chance)) && has_room_for(*result);
  if (is_kept) store(*result);

  schedule_.charge(plan_, request.occasion, request.rss_anon, began, recording_.now());
  if (!is_sound && !is_last_chance) {
    retry_soon();
  } else if (is_kept || request.occasion == Occasion::periodic) {
    postpone();
  }
  return is_kept ? std::optional(std::move(result->sample)) : std::nullopt;
}

}  // namespace mprofiler::tracer
