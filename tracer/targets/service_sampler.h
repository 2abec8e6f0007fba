// Samples the memory of all recorded processes together, in step with their own samples. For the session's thread.
#pragma once

#include "tracer/sources/service/service_log.h"
#include "tracer/sources/service/service_schedule.h"
#include "tracer/targets/image_sampler.h"

namespace mprofiler::tracer {

class ServiceSampler {
 public:
  struct Member {
    ProcessImage* image = nullptr;
    ImageSampler* sampler = nullptr;
  };
  ServiceSampler(EventSink& sink, std::function<std::vector<Member>()> list_members)
      : sink_(sink),
        recording_(sink.recording()),
        list_members_(std::move(list_members)),
        log_(recording_),
        schedule_(recording_.settings().interval) {}

  // Calls `sample_focus`, which takes the sample of `focus`. If the schedule allows it, that happens within a sample
  // of the whole service.
  void sample_around(ProcessImage& focus, Occasion occasion, const std::function<void()>& sample_focus);

 private:
  bool is_allowed(ProcessImage& focus, Occasion occasion);
  ServiceSchedule::Size size() const;

  EventSink& sink_;
  Recording& recording_;
  std::function<std::vector<Member>()> list_members_;
  ServiceLog log_;
  ServiceSchedule schedule_;
};

}  // namespace mprofiler::tracer
