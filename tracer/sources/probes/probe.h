// Something that is measured at every tick and mark. Each probe runs on a thread of its own, so it may block; its
// methods never run at the same time, except cancel(). A built-in probe belongs to a list of probe_kinds.h.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "logformat/support/error.h"

namespace mprofiler::tracer {

struct Column {
  enum class Kind {
    level,
    total,  // a running total that began at some time; the first value is subtracted
    count,  // a running total that began with the recording
  };
  std::string name;
  std::string unit;  // "bytes", "ns" or empty
  Kind kind = Kind::level;
  pid_t pid = 0;
};

struct Reading {
  Column column;
  std::optional<double> value;
  std::string remark;  // with a value, what it leaves out; without, why there will never be one
};

struct ProbeSample {
  bool is_last = false;
  std::vector<Reading> readings;

  void add(Column column, double value) { readings.push_back({std::move(column), value}); }
};

// A failure after which the probe cannot go on. After any other Error from measure, the next tick tries again.
class ProbeEnded : public Error {
 public:
  using Error::Error;
};

class Probe {
 public:
  virtual ~Probe() = default;

  virtual void prepare() {}
  virtual void measure(ProbeSample& sample) = 0;
  // Also after a failure.
  virtual void clean_up() {}

  // True for a probe that cannot block and needs no prepare(). It is read while a process waits at a mark or its exit.
  virtual bool is_quick() const { return false; }
  // For a quick probe, instead of measure, on the session's thread. `pid` is the process that waits.
  virtual void measure_at_once(pid_t /*pid*/, ProbeSample& sample) { measure(sample); }
  // From any thread: makes a call that is under way throw. False if it cannot.
  virtual bool cancel() { return false; }
  virtual bool runs_foreign_code() const { return false; }
};

struct ProbeTargets {
  std::vector<pid_t> roots;
  bool is_launched = false;  // the one root is held before its exec while the probes are made
  bool per_process = false;  // columns for each process, besides their sum
};

struct ProbeKind {
  enum class Group { standard, process, system };  // standard ones run unless --no-probes is given
  std::string name;
  std::string summary;
  Group group;
  std::function<std::unique_ptr<Probe>(const ProbeTargets&)> make;  // must not block or throw
  bool is_asked_for = false;                                        // by name, which makes a failure worth a message
};

}  // namespace mprofiler::tracer
