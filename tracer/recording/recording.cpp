#include "tracer/recording/recording.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <climits>

#include "logformat/support/page_size.h"
#include "tracer/os/console.h"

namespace mprofiler::tracer {
namespace {

// The file reads "always [madvise] never".
std::string huge_page_mode() {
  const std::string modes = read_file("/sys/kernel/mm/transparent_hugepage/enabled").value_or("");
  const size_t start = modes.find('[');
  return start == std::string::npos ? "never" : modes.substr(start + 1, modes.find(']') - start - 1);
}

logformat::RecordingStart describe_start(const Settings& settings, const std::vector<std::string>& command) {
  utsname system{};
  uname(&system);
  char folder[PATH_MAX];
  return {.tool_version = MPROFILER_VERSION,
          .command = command,
          .working_directory = getcwd(folder, sizeof folder) != nullptr ? folder : "",
          .unix_time = read_clock(CLOCK_REALTIME),
          .monotonic_time = monotonic_nanoseconds(),
          .page_size = static_cast<uint32_t>(page_size()),
          .cpu_count = static_cast<uint32_t>(sysconf(_SC_NPROCESSORS_ONLN)),
          .kernel = system.release,
          .huge_pages = huge_page_mode(),
          .traces_allocations = settings.traces_allocations,
          .stack_limit = settings.stack_limit,
          .sample_bytes = settings.sample_bytes,
          .extras = settings.extras,
          .processor = MPROFILER_PROCESSOR};
}

}  // namespace

Recording::Recording(Settings settings, const std::vector<std::string>& command, Descriptor log_file)
    : settings_(std::move(settings)),
      start_(describe_start(settings_, command)),
      log_(std::move(log_file)),
      modules_(log_),
      symbolizer_(log_, {settings_.debug_dirs, settings_.uses_debuginfod}, settings_.saves,
                  [this](const std::string& problem) { add_notice({.text = problem}); }),
      stacks_(log_, symbolizer_) {
  log_.add(start_);
  // Once the target runs, the trace must open.
  log_.flush_and_wait();
}

void Recording::add_notice(const logformat::Notice& notice) {
  constexpr size_t kMostTold = 10;
  const std::lock_guard lock(notice_mutex_);
  const bool is_new = notices_.insert(notice.text).second;
  if (is_new || notice.lost_events > 0) log_.add(notice);
  lost_events_ += notice.lost_events;
  if (is_new && notices_.size() <= kMostTold) say(notice.text);
  if (is_new && notices_.size() == kMostTold + 1) say("further notices are only in the trace");
}

}  // namespace mprofiler::tracer
