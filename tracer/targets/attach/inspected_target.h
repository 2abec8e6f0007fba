#pragma once

#include "tracer/targets/inspection.h"

namespace mprofiler::tracer {

// Running processes whose heaps are read once, one after the other.
class InspectedTarget final : public InspectionTarget {
 public:
  explicit InspectedTarget(std::vector<pid_t> pids);

  std::string name() const override;
  std::vector<std::string> command() const override { return command_; }
  void inspect(InspectionLog& log) override;

 private:
  std::vector<pid_t> pids_;
  std::vector<std::string> command_;
};

}  // namespace mprofiler::tracer
