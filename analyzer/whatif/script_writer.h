// Writes a script into a temporary file without a name, in bounded memory. Failures throw Error.
#pragma once

#include <string>

#include "analyzer/whatif/worker_protocol.h"
#include "logformat/support/file.h"

namespace mprofiler::analyzer::whatif {

class ScriptWriter {
 public:
  // Where an operation lies in the script.
  enum class Place : uint64_t {};

  ScriptWriter();

  template <class... Operands>
  Place add(Op op, Operands... operands) {
    if (buffer_.size() >= kBufferSize) flush();
    const Place place{flushed_ + buffer_.size()};
    buffer_ += static_cast<char>(op);
    (add_operand(static_cast<uint64_t>(operands)), ...);
    return place;
  }
  // With an operation that takes as many operands.
  void replace(Place place, Op op);
  Descriptor finish();

 private:
  static constexpr size_t kBufferSize = 1 << 20;

  void add_operand(uint64_t value) {
    for (; value >= 0x80; value >>= 7) buffer_ += static_cast<char>(value | 0x80);
    buffer_ += static_cast<char>(value);
  }
  void flush();
  [[noreturn]] void fail() const;

  std::string folder_;
  Descriptor file_;
  std::string buffer_;
  uint64_t flushed_ = 0;
};

constexpr Op written(Op op) { return static_cast<Op>(static_cast<uint8_t>(op) | kWritten); }

}  // namespace mprofiler::analyzer::whatif
