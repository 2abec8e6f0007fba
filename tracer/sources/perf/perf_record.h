// One record of a perf ring, decoded. Its views point into the ring.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include "tracer/arch/arch.h"

namespace mprofiler::tracer {

// The sample_type of every event that decode_perf_record reads, and what a sample with a stack adds to it.
constexpr uint64_t kBasicSampleFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
constexpr uint64_t kStackSampleFields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

struct PerfRecord {
  uint32_t type = 0;  // PERF_RECORD_*
  uint16_t misc = 0;
  uint64_t time = 0;  // CLOCK_MONOTONIC
  pid_t pid = 0, tid = 0;

  uint64_t address = 0;                          // SAMPLE: of a fault. MMAP: the start
  std::span<const uint64_t> kernel_stack;        // SAMPLE: innermost first, with PERF_CONTEXT_* markers
  std::optional<DwarfRegisters> user_registers;  // SAMPLE: empty without a 64-bit user context
  std::string_view user_stack;                   // SAMPLE: the bytes from the stack pointer up

  uint64_t length = 0, offset = 0;  // MMAP
  std::string_view name;            // MMAP: the file. COMM: the thread's name
  pid_t parent = 0;                 // FORK: the process that made it; equal to `pid` for a thread
  uint64_t lost = 0;                // LOST
};

// `bytes` are aligned to 8, and come from an event with sample_id_all. If that has PERF_SAMPLE_TIME alone, only
// `type`, `misc` and `time` are valid.
PerfRecord decode_perf_record(std::string_view bytes);

}  // namespace mprofiler::tracer
