// A process that answers a probe's requests, so that a user's code can crash or hang without harm to the recording.
// It reads a line from standard input for each request, and answers on standard output, ending with
// kEndOfAnswer, a status and a line break.
//
// It is a child of the thread that made it, which the session does not wait for, and adopts whatever its own children
// leave behind. It has a session of its own, which is killed with it.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

constexpr std::string_view kEndOfAnswer = "\036end ";

class HelperProcess {
 public:
  struct Answer {
    std::string text;
    int status = 0;
    std::string complaint;  // the last line on standard error
  };

  // `variables` add to the environment. Once `cancel` is readable, nothing here waits any more. Throws Error.
  HelperProcess(const std::vector<std::string>& command, std::vector<std::string> variables, const Descriptor& cancel);
  HelperProcess(const HelperProcess&) = delete;
  // Closes its input, and lets it end by itself unless it is cancelled.
  ~HelperProcess();

  // Throws ProbeEnded.
  Answer ask();

 private:
  bool receive();  // false once it has ended or is cancelled
  std::string stop();
  std::string last_complaint() const;

  const Descriptor& cancel_;
  Descriptor channel_, errors_;
  std::string output_, error_text_;
  pid_t pid_ = -1;
};

}  // namespace mprofiler::tracer
