#pragma once

#include <optional>
#include <string>
#include <vector>

#include "logformat/log/records.h"
#include "logformat/ring/ring_records.h"

namespace mprofiler::tracer {

// Times are nanoseconds.
struct Settings {
  std::optional<std::string> folder;
  std::string save_dir = "tracedata";
  std::string category = "/name/time";
  bool saves = true;
  std::vector<logformat::KeyValue> extras;

  bool traces_allocations = true;
  uint32_t stack_limit = ring::kMaxFrames;
  uint64_t sample_bytes = 0;
  bool records_python = true;
  uint64_t interval = 100'000'000;
  bool reads_heap = true;
  std::optional<uint64_t> read_interval;  // without one, readings grow further apart as the recording ages
  bool records_references = false;
  std::optional<uint64_t> duration;
  std::optional<uint64_t> max_size;

  std::vector<std::string> debug_dirs;
  bool uses_debuginfod = false;

  bool prints_log = false;
  bool prints_stack = false;
  bool prints_save = false;
  bool prints_stat = true;
  bool prints_extra = true;
};

}  // namespace mprofiler::tracer
