// Machine code that is being put together for a known address. Each CPU's assembler adds its instructions to one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mprofiler::tracer {

class CodeBuffer {
 public:
  explicit CodeBuffer(uint64_t start) : start_(start) {}

  uint64_t here() const { return start_ + code_.size(); }
  const std::string& code() const { return code_; }
  // Whether every distance has fitted its instruction.
  bool is_in_reach() const { return is_in_reach_; }

  void add(std::string_view bytes) { code_ += bytes; }

 protected:
  void note_reach(bool fits) { is_in_reach_ &= fits; }

 private:
  uint64_t start_;
  std::string code_;
  bool is_in_reach_ = true;
};

}  // namespace mprofiler::tracer
