// Stores one probe's samples as series. A run of equal values is stored as its two ends, so what stands still costs
// nothing.
#pragma once

#include <map>

#include "logformat/log/log_writer.h"
#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {

class SeriesLog {
 public:
  static constexpr size_t kMostColumns = 4096;

  // Counts are 0 at `start_time`.
  SeriesLog(logformat::LogWriter& log, std::string source, uint64_t start_time)
      : log_(log), source_(std::move(source)), start_time_(start_time) {}

  // False if a column was dropped, because there are too many.
  bool add(uint64_t time, const ProbeSample& sample);
  // Ends the runs of equal values.
  void finish();
  bool empty() const { return tracks_.empty(); }

 private:
  struct Track {
    uint32_t series = 0;
    bool is_unavailable = false;
    double baseline = 0;
    std::optional<double> value;
    std::optional<uint64_t> unstored_time;  // of the last repetition of `value`
    std::string note;
  };

  Track begin_track(const Reading& reading);
  void add_value(Track& track, uint64_t time, double value);
  void end_run(Track& track);

  logformat::LogWriter& log_;
  std::string source_;
  uint64_t start_time_;
  std::map<std::pair<std::string, pid_t>, Track> tracks_;
};

}  // namespace mprofiler::tracer
