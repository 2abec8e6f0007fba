// Python's code objects, and the frames of the trace that their instructions become.
#pragma once

#include <absl/container/node_hash_map.h>

#include "logformat/python/frames.h"
#include "logformat/ring/ring_records.h"
#include "tracer/symbols/stack_interner.h"

namespace mprofiler::tracer {

// A copy of the parts of a code object. Any bytes are safe.
struct CodeCopy {
  uint32_t minor = 0, first_line = 0;
  std::string name, file;  // UTF-8
  std::string line_table;

  bool operator==(const CodeCopy&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const CodeCopy& code) {
    return Hash::combine(std::move(hash), code.minor, code.first_line, code.name, code.file, code.line_table);
  }
};

// From the characters of a Python string, each of `width` bytes.
std::string utf8_of_python_text(std::string_view characters, uint32_t width);

class LineTable {
 public:
  explicit LineTable(const CodeCopy& code);

  // `instruction` is as in python::RunningFrame. 0 if it belongs to no line.
  uint32_t line_of(uint32_t instruction) const;

 private:
  struct Stretch {
    uint64_t end = 0;  // an offset in the bytecode
    int64_t line = 0;
  };

  void read_increments(std::string_view table);
  void read_ranges(std::string_view table);
  void read_locations(std::string_view table);

  int64_t first_line_;
  std::vector<Stretch> stretches_;
};

// Keeps each distinct code object once for the whole recording. Thread-safe.
class PythonCodes {
 public:
  struct Known {
    LineTable lines;
    absl::flat_hash_map<uint32_t, logformat::FrameId> frames;  // by instruction
  };
  using Code = std::pair<const CodeCopy, Known>;

  explicit PythonCodes(StackInterner& stacks) : stacks_(stacks) {}

  Code& add(const CodeCopy& copy);
  logformat::FrameId frame_at(Code& code, uint32_t instruction);

 private:
  StackInterner& stacks_;
  std::mutex mutex_;
  absl::node_hash_map<CodeCopy, Known> codes_;
};

}  // namespace mprofiler::tracer
