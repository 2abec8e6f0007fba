#include "tracer/sources/probes/series_log.h"

#include <cmath>

#include "logformat/log/probe_records.h"

namespace mprofiler::tracer {

SeriesLog::Track SeriesLog::begin_track(const Reading& reading) {
  const Column& column = reading.column;
  Track track{
      .series = log_.add(logformat::Series{column.name, source_, column.unit, static_cast<uint32_t>(column.pid),
                                           column.kind != Column::Kind::level, reading.value ? "" : reading.remark}),
      .is_unavailable = !reading.value};
  if (reading.value && column.kind == Column::Kind::total) track.baseline = *reading.value;
  if (reading.value && column.kind == Column::Kind::count) add_value(track, start_time_, 0);
  return track;
}

void SeriesLog::end_run(Track& track) {
  if (const auto time = std::exchange(track.unstored_time, std::nullopt)) {
    log_.add(logformat::SeriesPoint{track.series, *time, track.value.value_or(0)});
  }
}

void SeriesLog::add_value(Track& track, uint64_t time, double value) {
  if (track.value == value) {
    track.unstored_time = time;
    return;
  }
  end_run(track);
  track.value = value;
  log_.add(logformat::SeriesPoint{track.series, time, value});
}

bool SeriesLog::add(uint64_t time, const ProbeSample& sample) {
  bool is_whole = true;
  for (const Reading& reading : sample.readings) {
    if (reading.value && !std::isfinite(*reading.value)) continue;
    const std::pair key(reading.column.name, reading.column.pid);
    auto found = tracks_.find(key);
    if (found == tracks_.end() && tracks_.size() == kMostColumns) {
      is_whole = false;
      continue;
    }
    if (found == tracks_.end()) found = tracks_.emplace(key, begin_track(reading)).first;
    Track& track = found->second;
    if (!reading.value || track.is_unavailable) continue;
    add_value(track, time, *reading.value - track.baseline);
    if (reading.remark != track.note) log_.add(logformat::SeriesNote{track.series, track.note = reading.remark});
  }
  return is_whole;
}

void SeriesLog::finish() {
  for (auto& [key, track] : tracks_) end_run(track);
}

}  // namespace mprofiler::tracer
