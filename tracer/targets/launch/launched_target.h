// A command that mprofiler runs with the shim in it, and all its descendants. `uses_ptrace` is for a static one.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "tracer/targets/launch/job_signals.h"
#include "tracer/targets/launch/paused_child.h"
#include "tracer/targets/ptrace/ptrace_recorder.h"
#include "tracer/targets/target.h"

namespace mprofiler::tracer {

class LaunchedTarget : public Target {
 public:
  // `program` is the file of the command's first word.
  LaunchedTarget(std::string program, std::vector<std::string> command, bool uses_ptrace);

  std::vector<std::string> command() const override { return command_; }
  bool is_launched() const override { return true; }
  std::vector<pid_t> prepare(TargetHost& host) override;
  void begin() override;
  void on_signal(const signalfd_siginfo& signal) override;
  bool has_ended() override;
  int exit_status() const override { return exit_status_; }
  void stop_recording() override;
  int conclude() override;

 private:
  std::string open_shim();
  PtraceRecorder& recorder();
  void follow_static_exec(pid_t pid, pid_t tid, const ring::Hello& hello);
  std::vector<std::string> child_environment(const std::string& shim);
  void note_child(pid_t pid, int status);
  void reap_children();
  bool has_only_inherited_children() const;

  std::string program_;
  std::vector<std::string> command_;
  bool uses_ptrace_;
  TargetHost* host_ = nullptr;
  Descriptor shim_;
  std::string shim_path_;
  std::optional<PausedChild> child_;
  // From before mprofiler was exec'd, such as the `tee` of a shell's `2> >(tee log)`, which waits for our end.
  std::set<pid_t> inherited_children_;
  std::unique_ptr<PtraceRecorder> recorder_;
  JobSignals signals_;
  int exit_status_ = -1;
  bool has_no_descendants_ = false;
  std::optional<uint64_t> reminder_time_;
};

}  // namespace mprofiler::tracer
