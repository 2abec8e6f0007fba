// Everything in a trace besides its events. Kinds and field numbers are part of the file format: add, never reuse.
// Times are nanoseconds since the recording began. Strings are raw bytes from the traced system.
//
// A feature with records of its own declares them the same way in its own header, with a kind from this table:
//   0 events   1-31 this file   32-39 probes and CPU samples   40-55 waits   56-57 readings   58-60 the whole service
//   61-64 references   65-68 runtimes   69 and up: free
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "logformat/log/event.h"

namespace mprofiler::logformat {

// Inside a record: lists (number, member) pairs for the codec.
#define MPROFILER_FIELDS(...)                          \
  template <class Self, class Visit>                   \
  static void fields(Self& self, const Visit& visit) { \
    visit(__VA_ARGS__);                                \
  }

struct KeyValue {
  std::string key, value;
  MPROFILER_FIELDS(1, self.key, 2, self.value)
};

// The first record of every trace.
struct RecordingStart {
  static constexpr uint16_t kKind = 1;
  std::string tool_version;
  std::vector<std::string> command;
  std::string working_directory;
  uint64_t unix_time = 0;       // nanoseconds, at time 0
  uint64_t monotonic_time = 0;  // CLOCK_MONOTONIC at time 0
  uint32_t page_size = 0;
  uint32_t cpu_count = 0;
  std::string kernel;
  std::string huge_pages;  // the transparent huge page mode: always, madvise or never
  bool traces_allocations = false;
  uint32_t stack_limit = 0;   // frames kept; 0 if none
  uint64_t sample_bytes = 0;  // mean distance between recorded allocations; 0 if all are recorded
  std::vector<KeyValue> extras;
  std::string processor = "x86-64";  // or "AArch64"
  MPROFILER_FIELDS(1, self.tool_version, 2, self.command, 3, self.working_directory, 4, self.unix_time, 5,
                   self.monotonic_time, 6, self.page_size, 7, self.cpu_count, 8, self.kernel, 9, self.huge_pages, 10,
                   self.traces_allocations, 11, self.stack_limit, 12, self.sample_bytes, 13, self.extras, 14,
                   self.processor)
};

// One program image: exec ends one and starts another with the same pid.
struct Process {
  static constexpr uint16_t kKind = 2;
  enum class Origin : uint8_t { exec = 0, fork = 1, attach = 2, inspection = 3 };
  uint32_t pid = 0;
  Origin origin = Origin::exec;
  // After a fork, the heap starts as `parent`'s was after `fork_position` of those of its events that come from the
  // target. That point can lie long before this process's start event, even before the parent's end.
  ProcessId parent{};
  uint64_t fork_position = 0;
  uint64_t start_time = 0;
  std::string executable;
  std::vector<std::string> command;
  std::string allocator;       // glibc, jemalloc, tcmalloc, mimalloc or other
  std::string allocator_path;  // the module that defines malloc
  std::string libc_version;
  uint64_t heap_start = 0;                   // the program break before anything moved it
  uint64_t initial_break = 0;                // the program break at the start event
  std::vector<KeyValue> allocator_settings;  // GLIBC_TUNABLES, MALLOC_*, TCMALLOC_* and MIMALLOC_* at the start
  MPROFILER_FIELDS(1, self.pid, 2, self.origin, 3, self.parent, 4, self.fork_position, 5, self.start_time, 6,
                   self.executable, 7, self.command, 8, self.allocator, 9, self.allocator_path, 10, self.libc_version,
                   11, self.heap_start, 12, self.initial_break, 13, self.allocator_settings)
};

struct Thread {
  static constexpr uint16_t kKind = 3;
  ProcessId process{};
  uint32_t tid = 0;
  MPROFILER_FIELDS(1, self.process, 2, self.tid)
};

// The last one for a thread counts.
struct ThreadName {
  static constexpr uint16_t kKind = 4;
  ThreadId thread{};
  std::string name;
  MPROFILER_FIELDS(1, self.thread, 2, self.name)
};

// One file, wherever and however often it was loaded.
struct Module {
  static constexpr uint16_t kKind = 5;
  std::string path;
  std::string build_id;  // lower-case hex; empty if it has none
  MPROFILER_FIELDS(1, self.path, 2, self.build_id)
};

struct Frame {
  static constexpr uint16_t kKind = 6;
  enum class Type : uint8_t {
    code = 0,        // `address` is a virtual address of the file `module`, within the calling instruction
    unknown = 1,     // `address` is outside every module: generated code, say
    cut = 2,         // the root of a stack whose outer frames were not kept
    kernel = 3,      // `address` is in the kernel
    size_class = 4,  // stands for the unknown caller of blocks that a reading found; `address` is from size_class_of
    arena = 5,       // the root of such a stack; `address` is the arena's number
    // The next two have their Symbol at once.
    python = 6,        // a line of Python
    object_class = 7,  // as size_class, but for Python's objects, and without a root; the function is their type
  };
  Type type = Type::code;
  ModuleId module{};
  uint64_t address = 0;
  MPROFILER_FIELDS(1, self.type, 2, self.module, 3, self.address)
};

// A stack is its innermost frame and the stack of that frame's caller.
struct StackNode {
  static constexpr uint16_t kKind = 7;
  uint32_t caller_distance = 0;  // this node's StackId minus its caller's; at least 1
  FrameId frame{};
  MPROFILER_FIELDS(1, self.caller_distance, 2, self.frame)
};

struct SourceLocation {
  std::string function;  // demangled
  std::string file;
  uint32_t line = 0;
  uint32_t column = 0;
  MPROFILER_FIELDS(1, self.function, 2, self.file, 3, self.line, 4, self.column)
};

// May come at any time after its frame, even after the end record, or never. The last one for a frame counts.
struct Symbol {
  static constexpr uint16_t kKind = 8;
  FrameId frame{};
  std::vector<SourceLocation> locations;  // the innermost inlined function first
  MPROFILER_FIELDS(1, self.frame, 2, self.locations)
};

struct Label {
  static constexpr uint16_t kKind = 9;
  std::string text;
  MPROFILER_FIELDS(1, self.text)
};

// Its event directly follows a residency event, unless that sample could not be taken.
struct Mark {
  static constexpr uint16_t kKind = 10;
  std::string name;
  ProcessId process{};
  uint64_t time = 0;
  uint64_t event_index = 0;  // of the mark event, counted from 0 over all events
  MPROFILER_FIELDS(1, self.name, 2, self.process, 3, self.time, 4, self.event_index)
};

// A private mapping that can hold anonymous pages.
struct Mapping {
  enum class Type : uint8_t {
    anonymous = 0,
    brk_heap = 1,
    stack = 2,     // the main stack, or a mapping that holds a traced thread's stack
    file = 3,      // written pages of a file mapping, or the .bss behind one
    profiler = 4,  // the shim's own data
  };
  uint64_t start = 0, end = 0;
  Type type = Type::anonymous;
  std::string name;  // as in /proc/PID/maps
  // Lengths in pages from `start`: absent, resident, absent, resident... Resident means counted in RssAnon.
  std::vector<uint64_t> runs;
  MPROFILER_FIELDS(1, self.start, 2, self.end, 3, self.type, 4, self.name, 5, self.runs)
};

// What the kernel said of a process's memory, at the place of the residency event that names this record.
struct Residency {
  static constexpr uint16_t kKind = 11;
  enum class Reason : uint8_t { periodic = 0, mark = 1, exit = 2 };
  ProcessId process{};
  uint64_t time = 0;
  Reason reason = Reason::periodic;
  bool still = false;                                // the process made no recorded call while the sample was taken
  uint64_t rss_anon = 0, rss_file = 0, swapped = 0;  // bytes
  uint64_t huge = 0, lazily_freed = 0;               // bytes within rss_anon; at marks and exit only
  std::vector<Mapping> mappings;                     // ascending
  uint64_t peak_rss = 0;  // the kernel's high-water mark, of file and shared pages too; 0 if unknown
  uint64_t rss_shared = 0;
  MPROFILER_FIELDS(1, self.process, 2, self.time, 3, self.reason, 4, self.still, 5, self.rss_anon, 6, self.rss_file, 7,
                   self.swapped, 8, self.huge, 9, self.lazily_freed, 10, self.mappings, 11, self.peak_rss, 12,
                   self.rss_shared)
};

// A named number over time: a perf counter, a probe's column, or mprofiler_counter.
struct Series {
  static constexpr uint16_t kKind = 12;
  std::string name;
  std::string source;       // "perf", "program" or a probe's name
  std::string unit;         // "bytes", "ns" or empty
  uint32_t pid = 0;         // 0 for the whole recording or the machine
  bool cumulative = false;  // each value is a total so far, not a level
  std::string unavailable;  // why there are no points
  MPROFILER_FIELDS(1, self.name, 2, self.source, 3, self.unit, 4, self.pid, 5, self.cumulative, 6, self.unavailable)
};

struct SeriesPoint {
  static constexpr uint16_t kKind = 13;
  uint32_t series = 0;
  uint64_t time = 0;
  double value = 0;
  MPROFILER_FIELDS(1, self.series, 2, self.time, 3, self.value)
};

// Only roughly in the order of time.
struct StackSample {
  static constexpr uint16_t kKind = 14;
  enum class Type : uint8_t { cpu = 0, fault = 1, off_cpu = 2 };
  Type type = Type::cpu;
  uint64_t time = 0;
  uint32_t pid = 0, tid = 0;
  StackId stack = StackId::none;
  uint64_t weight = 0;   // samples, faults or nanoseconds
  uint64_t address = 0;  // of a fault
  MPROFILER_FIELDS(1, self.type, 2, self.time, 3, self.pid, 4, self.tid, 5, self.stack, 6, self.weight, 7, self.address)
};

// Something that whoever reads the trace should be told.
struct Notice {
  static constexpr uint16_t kKind = 15;
  std::string text;
  uint64_t lost_events = 0;  // any makes the trace incomplete and its layout unknown
  bool incomplete = false;   // something went unrecorded (a static child, say), but the recorded heaps are right
  MPROFILER_FIELDS(1, self.text, 2, self.lost_events, 3, self.incomplete)
};

// A trace without it was cut short, or is still being written.
struct RecordingEnd {
  static constexpr uint16_t kKind = 16;
  enum class Reason : uint8_t { target_ended = 0, duration = 1, interrupted = 2, size_limit = 3 };
  uint64_t time = 0;
  Reason reason = Reason::target_ended;
  int32_t exit_status = 0;  // 128 + signal if killed; -1 if the target ran on
  uint64_t events = 0;
  uint64_t peak_rss = 0;  // the highest high-water mark of the launched processes that were waited for; 0 if unknown
  MPROFILER_FIELDS(1, self.time, 2, self.reason, 3, self.exit_status, 4, self.events, 5, self.peak_rss)
};

// The recording was still running at this time. It gives a trace that is cut short its length.
struct Heartbeat {
  static constexpr uint16_t kKind = 17;
  uint64_t time = 0;
  MPROFILER_FIELDS(1, self.time)
};

}  // namespace mprofiler::logformat
