#include "tracer/targets/service_sampler.h"

#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {

ServiceSchedule::Size ServiceSampler::size() const {
  ServiceSchedule::Size size;
  for (const Member& member : list_members_()) {
    const std::string status = read_proc(living_id_of(member.image->pid()), "status");
    ++size.processes;
    size.largest = std::max(size.largest, keyed_number(status, "VmRSS").value_or(0));
    size.anon += keyed_number(status, "RssAnon").value_or(0);
    size.other += keyed_number(status, "RssFile").value_or(0) + keyed_number(status, "RssShmem").value_or(0);
  }
  return size;
}

bool ServiceSampler::is_allowed(ProcessImage& focus, Occasion occasion) {
  if (!recording_.settings().traces_allocations || !recording_.settings().saves || sink_.is_full()) return false;
  const uint64_t now = recording_.now();
  if (occasion == Occasion::periodic) return schedule_.wants_look(now) && schedule_.is_due(now, size());
  if (occasion != Occasion::end) return schedule_.allows_mark(now);
  return schedule_.allows_exit(now, focus.rss_anon().value_or(0), focus.record().pid == sink_.totals().pids.front());
}

void ServiceSampler::sample_around(ProcessImage& focus, Occasion occasion, const std::function<void()>& sample_focus) {
  if (!is_allowed(focus, occasion)) return sample_focus();
  const uint64_t began = thread_cpu_time();
  std::vector<MeteredProcess> processes;
  std::vector<ProcessImage*> images;
  for (const auto& [image, sampler] : list_members_()) {
    auto process = log_.meter().measure(image->pid());
    if (!process) continue;
    image->set_found_stacks(std::move(process->stack_addresses));
    if (image != &focus && !sampler->is_unchanged_since_sample()) sampler->sample(Occasion::periodic);
    processes.push_back(std::move(*process));
    images.push_back(image);
  }
  const ServiceSchedule::Size now = size();
  schedule_.charge(thread_cpu_time() - began, recording_.now(), now);

  sample_focus();
  for (size_t index = 0; index < images.size(); ++index) {
    const std::optional<uint32_t> sample = images[index]->last_sample();
    processes[index].share.process = images[index]->id();
    processes[index].share.sample = sample ? *sample + 1 : 0;
  }
  log_.add({.reason = reason_of(occasion), .process = focus.id()}, std::move(processes));
}

}  // namespace mprofiler::tracer
