#include "tracer/sources/probes/probe_kinds.h"

#include <fmt/format.h>
#include <sys/auxv.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "logformat/support/text.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/probes/helper_process.h"
#include "tracer/sources/probes/plugin_host.h"

namespace mprofiler::tracer {
namespace {

// Throws Error for an answer that holds no measurement.
using AnswerReader = std::vector<Reading> (*)(const HelperProcess::Answer&);

class HelperProbe final : public Probe {
 public:
  HelperProbe(std::vector<std::string> command, AnswerReader reader, ProbeTargets targets)
      : command_(std::move(command)), reader_(reader), targets_(std::move(targets)), cancel_(eventfd(0, EFD_CLOEXEC)) {}

  void prepare() override {
    const pid_t first = targets_.roots.front();
    for (int tries = 0; targets_.is_launched && tries < 500 && is_before_exec(first); ++tries) usleep(1000);
    const std::string pids = fmt::format("{}={}", kTargetsVariable, fmt::join(targets_.roots, " "));
    helper_.emplace(command_, std::vector{fmt::format("MPROFILER_PID={}", first), pids}, cancel_);
  }

  void measure(ProbeSample& sample) override {
    if (!helper_ || (has_measured_ && has_target_gone())) return;
    const HelperProcess::Answer answer = helper_->ask();
    // What was read of a process as it ended is no measurement, and a failure to read it is none of the probe's.
    if (has_measured_ && has_target_gone()) return;
    sample.readings = reader_(answer);
    has_measured_ = true;
  }

  void clean_up() override { helper_.reset(); }
  bool cancel() override { return eventfd_write(cancel_.get(), 1) == 0; }
  bool runs_foreign_code() const override { return true; }

 private:
  // A launched target's daemons count, as the recording goes on for them.
  bool has_target_gone() const {
    constexpr unsigned kThreadsField = 20, kVirtualSizeField = 23;
    std::vector<pid_t> pids = targets_.is_launched ? children_of_thread(getpid(), getpid()) : std::vector<pid_t>();
    pids.insert(pids.end(), targets_.roots.begin(), targets_.roots.end());
    return std::ranges::none_of(pids, [](pid_t pid) {
      return stat_field(pid, kVirtualSizeField).value_or(0) > 0 || stat_field(pid, kThreadsField).value_or(0) > 1;
    });
  }

  std::vector<std::string> command_;
  AnswerReader reader_;
  ProbeTargets targets_;
  Descriptor cancel_;
  std::optional<HelperProcess> helper_;
  bool has_measured_ = false;
};

ProbeKind helper_kind(std::string name, std::vector<std::string> command, AnswerReader reader) {
  return {.name = std::move(name),
          .group = ProbeKind::Group::process,
          .make = [command = std::move(command), reader](
                      const ProbeTargets& targets) { return std::make_unique<HelperProbe>(command, reader, targets); },
          .is_asked_for = true};
}

std::vector<Reading> read_command_answer(const HelperProcess::Answer& answer) {
  std::vector<Reading> readings = parse_printed_numbers(answer.text);
  // `grep -c` prints a good 0 and gives status 1.
  if (!readings.empty() && (answer.status == 0 || (answer.status == 1 && answer.complaint.empty()))) return readings;
  const std::string what =
      answer.status != 0 ? fmt::format("it exited with status {}", answer.status) : "it printed no number";
  throw Error(answer.complaint.empty() ? what : fmt::format("{}: {}", what, answer.complaint));
}

std::vector<Reading> read_plugin_answer(const HelperProcess::Answer& answer) {
  if (answer.status == kPluginCannotStart) throw ProbeEnded(answer.text);
  if (answer.status != 0) throw Error(answer.text);
  return decode_plugin_readings(answer.text);
}

}  // namespace

ProbeKind command_probe(const std::string& text) {
  const size_t name_end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-");
  const bool is_named = name_end != 0 && name_end != std::string::npos && text[name_end] == '=';
  const std::string command = is_named ? text.substr(name_end + 1) : text;
  if (trim(command).empty()) throw Error("--probe-command: the command is empty");
  const std::string loop =
      fmt::format(R"(while read -r _; do (eval "$1") </dev/null; echo "{0}$?"; done; echo "{0}0")", kEndOfAnswer);
  return helper_kind(is_named ? text.substr(0, name_end) : "command", {"/bin/sh", "-c", loop, "sh", command},
                     read_command_answer);
}

ProbeKind plugin_probe(const std::string& text) {
  const std::string path = text.substr(0, text.find('='));
  if (!open_for_reading(path)) throw_errno("--probe-plugin: cannot read " + printable(path));
  std::string name = path.substr(path.rfind('/') + 1);
  name = name.substr(0, name.find('.', 1));
  if (name.starts_with("lib") && name.size() > 3) name.erase(0, 3);
  // In the tarball, a launcher has run the loader as the program.
  const std::string self = getauxval(AT_BASE) != 0 ? "/proc/self/exe" : installed_file("../../bin/mprofiler");
  return helper_kind(name, {self, fmt::format("--{}={}", kPluginHostOption, text)}, read_plugin_answer);
}

}  // namespace mprofiler::tracer
