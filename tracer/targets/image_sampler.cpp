#include "tracer/targets/image_sampler.h"

#include "tracer/targets/reading_hazards.h"

namespace mprofiler::tracer {

// The ptrace back end keeps no count for each process.
uint64_t ImageSampler::calls() const {
  const Totals& totals = image_.sink().totals();
  return rings_ ? rings_->events() : totals.allocations + totals.releases;
}

// `rss_before` is from before the scan, so that one during which pages came or went is repeated.
void ImageSampler::note_sample(const logformat::Residency& sample, uint64_t rss_before) {
  state_at_sample_ = {.calls = calls(), .rss_anon = rss_before};
  // Sampling leaves most calls out on purpose.
  if (recording_.settings().sample_bytes != 0) return;
  image_.memory_guard().examine(sample, [&] { return image_.take_sample(logformat::Residency::Reason::mark); });
}

bool ImageSampler::read(Occasion occasion, uint64_t rss_anon, pid_t waiting_thread) {
  if (!readings_ || image_.sink().is_full() || !readings_->is_allowed(occasion, rss_anon)) return false;
  if (const auto reason = why_not_to_read()) {
    readings_->report_failure(*reason);
    readings_.reset();
    return false;
  }
  HeapReadings::Request request{
      .occasion = occasion, .rss_anon = rss_anon, .waiting_thread = waiting_thread, .are_calls_held = !rings_};
  if (rings_) {
    rings_->catch_up();
    request.take_in_calls = [this] { rings_->drain(); };
    request.has_new_calls = [this] { return rings_->has_unread_events(); };
    if (readings_->plan().is_paused()) {
      request.why_not_to_pause = why_not_to_pause(image_.pid(), readings_->plan().is_attached);
    }
  }
  const auto sample = readings_->read(request);
  if (!sample) return false;
  note_sample(*sample, rss_anon);
  state_at_reading_ = state_at_sample_;
  return true;
}

void ImageSampler::sample(Occasion occasion, pid_t waiting_thread) {
  if (!recording_.settings().traces_allocations || !recording_.settings().saves) return;
  const uint64_t rss_anon = image_.rss_anon().value_or(0);
  if (occasion != Occasion::periodic && read(occasion, rss_anon, waiting_thread)) return;
  if (rings_) rings_->catch_up();
  auto sample = image_.take_sample(reason_of(occasion));
  if (!sample) return;
  // Without rings, whoever catches the calls holds the process at marks and at exit.
  sample->still = rings_ ? !rings_->has_unread_events() : occasion != Occasion::periodic;
  image_.add_sample(*sample);
  note_sample(*sample, rss_anon);
}

void ImageSampler::read_periodically() {
  if (!readings_) return;
  const State now = state();
  if (state_at_reading_ == now || !ReadingSchedule::is_worth_reading(readings_->plan(), now.rss_anon)) {
    return readings_->postpone();
  }
  // An attempt sets the next time anew.
  readings_->retry_soon();
  // In a full recording, a call during the reading would spoil it.
  if (readings_->plan().is_paused() || !is_busy_) read(Occasion::periodic, now.rss_anon, 0);
}

}  // namespace mprofiler::tracer
