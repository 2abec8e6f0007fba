// Processes that were running before mprofiler, and run on after it. None of them is ever sent a signal.
#pragma once

#include <map>
#include <memory>

#include "tracer/recording/settings.h"
#include "tracer/targets/attach/examine.h"
#include "tracer/targets/attach/injector.h"
#include "tracer/targets/ptrace/ptrace_recorder.h"
#include "tracer/targets/target.h"

namespace mprofiler::tracer {

class AttachedTarget : public Target {
 public:
  // Checks all that can be checked without touching them. Throws Error.
  AttachedTarget(std::vector<pid_t> pids, const Settings& settings, AttachOptions options);

  std::vector<std::string> command() const override { return command_; }
  std::string name() const override;
  bool is_launched() const override { return false; }
  std::vector<pid_t> prepare(TargetHost& host) override;
  void begin() override;
  void on_signal(const signalfd_siginfo& signal) override;
  bool has_ended() override;
  // Only a parent learns it.
  int exit_status() const override { return -1; }
  void stop_recording() override;
  int conclude() override { return 0; }

 private:
  bool has_left_its_program(pid_t pid);
  void attach_to(pid_t pid, Reach reach);
  void name_children_left_out();

  std::vector<pid_t> pids_;
  std::vector<std::string> command_;
  std::map<pid_t, Descriptor> exit_files_;
  std::map<pid_t, ProcessMemory> memories_;  // as they were at the attach
  AttachOptions options_;
  std::vector<std::pair<pid_t, Reach>> reaches_;
  TargetHost* host_ = nullptr;
  std::unique_ptr<Injector> injector_;
  std::unique_ptr<PtraceRecorder> recorder_;
  bool is_attaching_ = false, is_cancelled_ = false;
};

}  // namespace mprofiler::tracer
