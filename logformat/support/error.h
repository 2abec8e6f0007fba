#pragma once

#include <cerrno>
#include <system_error>

namespace mprofiler {

// A failure to show to the user as one line: what failed, on what, and what to do about it.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws an Error that reads "`action`: <the text of errno>".
[[noreturn]] inline void throw_errno(const std::string& action) {
  throw Error(action + ": " + std::generic_category().message(errno));
}

}  // namespace mprofiler
