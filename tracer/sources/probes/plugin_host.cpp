#include "tracer/sources/probes/plugin_host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <map>
#include <sstream>

#include <iterator>
#include "logformat/support/text.h"
#include "tracer/sources/probes/helper_process.h"
#include "tracer/sources/probes/mprofiler_probe.h"

namespace mprofiler::tracer {
namespace {

struct HostedSample : mprofiler_sample {
  HostedSample() : mprofiler_sample{set_column, get_column} {}

  static void set_column(mprofiler_sample* sample, const char* column, double value, unsigned flags) {
    if (column != nullptr && *column != 0) static_cast<HostedSample*>(sample)->columns[column] = {value, flags};
  }
  static double get_column(const mprofiler_sample* sample, const char* column) {
    const auto& known = static_cast<const HostedSample*>(sample)->columns;
    const auto found = known.find(column != nullptr ? column : "");
    return found != known.end() ? found->second.first : NAN;
  }

  // A line for each column: flags, value and name.
  std::string encode() const {
    std::string text;
    for (const auto& [name, column] : columns) {
      if (std::isfinite(column.first)) text += fmt::format("{} {} {}\n", column.second, column.first, printable(name));
    }
    return text;
  }

  std::map<std::string, std::pair<double, unsigned>> columns;
};

const mprofiler_probe& load_plugin(const std::string& path) {
  // Without a slash, dlopen would search the system's folders.
  void* library = dlopen((path.find('/') == std::string::npos ? "./" + path : path).c_str(), RTLD_NOW);
  if (library == nullptr) throw Error(dlerror());
  const auto get_probe = reinterpret_cast<decltype(&mprofiler_get_probe)>(dlsym(library, "mprofiler_get_probe"));
  const mprofiler_probe* probe = get_probe != nullptr ? get_probe() : nullptr;
  if (probe == nullptr)
    throw Error(path + " does not define mprofiler_get_probe, or that returned no probe; see mprofiler_probe.h");
  if (probe->version == 0 || probe->version > MPROFILER_PROBE_VERSION) {
    throw Error(fmt::format("{} is for version {} of the interface, and this mprofiler has version {}", path,
                            probe->version, MPROFILER_PROBE_VERSION));
  }
  if (probe->measure == nullptr) throw Error(path + " has no measure function");
  return *probe;
}

std::vector<int> target_pids() {
  const char* text = std::getenv(kTargetsVariable);
  std::istringstream words(text != nullptr ? text : "");
  return {std::istream_iterator<int>(words), std::istream_iterator<int>()};
}

}  // namespace

void host_plugin(const std::string& text) {
  // The plugin gets standard streams of its own.
  const Descriptor channel(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(open_for_reading("/dev/null").get(), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto answer = [&](const std::string& body, int status) {
    write_all(channel.get(), fmt::format("{}{}{}\n", body, kEndOfAnswer, status));
  };

  const std::string path = text.substr(0, text.find('='));
  const std::string argument = text.substr(std::min(text.size(), path.size() + 1));
  const std::vector<int> pids = target_pids();
  const mprofiler_probe_setup setup{argument.c_str(), pids.data(), pids.size()};
  const mprofiler_probe* probe = nullptr;
  void* state = nullptr;
  try {
    probe = &load_plugin(path);
    if (const char* failure = probe->prepare != nullptr ? probe->prepare(&setup, &state) : nullptr)
      throw Error(failure);
  } catch (const Error& error) {
    return answer(printable(error.what()), kPluginCannotStart);
  }
  for (char request = 0; TEMP_FAILURE_RETRY(read(channel.get(), &request, 1)) == 1;) {
    HostedSample sample;
    const char* failure = probe->measure(state, &sample);
    if (failure == nullptr && probe->post_process != nullptr) failure = probe->post_process(state, &sample);
    failure != nullptr ? answer(printable(failure), kPluginFailed) : answer(sample.encode(), 0);
  }
  if (probe->clean_up != nullptr) probe->clean_up(state);
  std::fflush(nullptr);
  answer("", 0);
}

std::vector<Reading> decode_plugin_readings(const std::string& answer) {
  std::vector<Reading> readings;
  std::istringstream lines(answer);
  unsigned flags = 0;
  double value = 0;
  for (std::string name; lines >> flags >> value && std::getline(lines.ignore(), name);) {
    const char* unit = (flags & MPROFILER_COLUMN_BYTES) != 0         ? "bytes"
                       : (flags & MPROFILER_COLUMN_NANOSECONDS) != 0 ? "ns"
                                                                     : "";
    const auto kind = (flags & MPROFILER_COLUMN_TOTAL) != 0 ? Column::Kind::total : Column::Kind::level;
    readings.push_back({{name, unit, kind}, value});
  }
  return readings;
}

}  // namespace mprofiler::tracer
