#include "analyzer/commands/page_options.h"

#include "analyzer/commands/options.h"

namespace mprofiler::analyzer {

void add_page_options(OptionTable& options) {
  options.value("at", "MOMENT", "Open at this moment, in full detail; may repeat (default: worst)");
  add_pid_option(options);
  add_trace_options(options);
}

std::vector<Moment> chosen_moments(const Arguments& arguments, Analysis& analysis) {
  const std::optional<uint32_t> pid = pid_of(arguments);
  std::vector<Moment> moments;
  for (const std::string& text : arguments.all("at")) {
    Moment moment = analysis.resolve(MomentSpec::parse(text), pid);
    const ProcessOverview& process = analysis.overview().processes[index_of(moment.process)];
    if (moment.position < process.start.position) moment = process.start;
    if (moment.position > process.exit.position) moment = process.exit;
    moments.push_back(moment);
  }
  if (moments.empty() && pid) {
    const ProcessId id = analysis.largest_process(pid);
    const ProcessOverview& process = analysis.overview().processes[index_of(id)];
    moments.push_back(analysis.trace().why_no_layout(id) ? process.peak : process.worst);
  }
  return moments;
}

}  // namespace mprofiler::analyzer
