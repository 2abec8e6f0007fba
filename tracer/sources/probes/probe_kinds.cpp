#include "tracer/sources/probes/process_probe.h"
#include "tracer/sources/probes/system_probes.h"

namespace mprofiler::tracer {

std::vector<ProbeKind> built_in_probes() {
  return {memory_probe(), cpu_probe(),  io_probe(),       smaps_probe(), meminfo_probe(),
          vmstat_probe(), disk_probe(), pressure_probe(), cgroup_probe()};
}

}  // namespace mprofiler::tracer
