// Completes samples of the whole service, and adds them to the log.
#pragma once

#include "tracer/recording/recording.h"
#include "tracer/sources/service/process_meter.h"

namespace mprofiler::tracer {

class ServiceLog {
 public:
  explicit ServiceLog(Recording& recording) : recording_(recording), meter_(recording.log()) {}

  ProcessMeter& meter() { return meter_; }
  // `sample` needs only its reason and process.
  void add(logformat::ServiceSample sample, std::vector<MeteredProcess> processes);

 private:
  void add_cgroup(pid_t pid, logformat::ServiceSample& sample);
  void add_series_points(const logformat::ServiceSample& sample);

  Recording& recording_;
  ProcessMeter meter_;
  std::optional<std::string> mounts_;
  std::vector<uint32_t> series_;
};

}  // namespace mprofiler::tracer
