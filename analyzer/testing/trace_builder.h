// Writes a synthetic trace into a temporary folder, for unit tests.
//
//   TraceBuilder trace;                       // has one glibc process with one thread
//   trace.allocate(TraceBuilder::kHeap + 16, 100, trace.stack({"leaf", "main"}));
//   trace.mark("steady", {{TraceBuilder::kHeap, TraceBuilder::kHeap + kSmallestPage}});
//   Analysis analysis(trace.finish());
#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>

#include "analyzer/replay/analysis.h"
#include "logformat/log/log_writer.h"
#include "logformat/log/service_records.h"

namespace mprofiler::analyzer {

class TraceBuilder {
 public:
  static constexpr uint64_t kHeap = 0x5555'0000'0000;
  static constexpr uint32_t kFirstPid = 100;
  static constexpr uint64_t kTick = 1000;  // nanoseconds between events

  static logformat::RecordingStart usual_start() {
    return {.command = {"program"}, .page_size = kSmallestPage, .traces_allocations = true, .stack_limit = 100};
  }
  static logformat::Process usual_process() {
    return {.executable = "/bin/program",
            .command = {"program"},
            .allocator = "glibc",
            .heap_start = kHeap,
            .initial_break = kHeap};
  }

  explicit TraceBuilder(const logformat::RecordingStart& start = usual_start(),
                        const logformat::Process& process = usual_process())
      : folder_(make_folder()), log_(Descriptor(open(log_path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600))) {
    use_page_size(start.page_size);
    log_.add(start);
    log_.add(logformat::Module{.path = "/bin/program"});
    add_process(process);
  }
  ~TraceBuilder() {
    use_page_size(kSmallestPage);
    log_.close();
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  // For records that have no method here.
  logformat::LogWriter& log() { return log_; }
  const std::string& folder() const { return folder_; }
  std::string log_path() const { return folder_ + "/" + logformat::kLogFileName; }

  // These two return the first thread of the new process, and switch to it. A pid of 0 is chosen for you.
  ThreadId add_process(logformat::Process process) {
    if (process.pid == 0) process.pid = kFirstPid + own_events_.size();
    own_events_.push_back(0);
    add_thread(ProcessId{log_.add(process)}, process.pid);
    add({.kind = EventKind::process_start});
    return thread_;
  }
  ThreadId fork() {
    logformat::Process child = usual_process();
    child.origin = logformat::Process::Origin::fork;
    child.parent = process();
    child.fork_position = own_events_[index_of(process())];
    return add_process(child);
  }
  // In the current process.
  ThreadId add_thread() { return add_thread(process(), 10'000 + processes_.size()); }
  void switch_to(ThreadId thread) { thread_ = thread; }
  ProcessId process() const { return processes_[index_of(thread_)]; }

  // Each function is at line 1 of FUNCTION.c. Its first use decides on the type and the module.
  FrameId frame(const std::string& function, logformat::Frame::Type type = {}, logformat::ModuleId module = {}) {
    const auto [entry, is_new] = frames_.try_emplace(function, static_cast<FrameId>(frames_.size()));
    if (is_new) {
      log_.add(logformat::Frame{.type = type, .module = module, .address = frames_.size()});
      log_.add(logformat::Symbol{entry->second, {{function, function + ".c", 1}}});
    }
    return entry->second;
  }

  // Leaf first.
  StackId stack(std::vector<std::string> functions) {
    std::ranges::reverse(functions);
    uint32_t caller = 0;
    for (const std::string& name : functions) {
      const FrameId id = frame(name);
      const auto [node, added] = nodes_.try_emplace({caller, id}, nodes_.size() + 1);
      if (added) log_.add(logformat::StackNode{node->second - caller, id});
      caller = node->second;
    }
    return StackId{caller};
  }

  // Sets its thread and time.
  void add(Event event) {
    event.thread = thread_;
    event.time = time_ += tick_;
    own_events_[index_of(process())] += comes_from_target(event.kind) ? 1 : 0;
    log_.add_event(event);
  }
  void set_tick(uint64_t nanoseconds) { tick_ = nanoseconds; }

  // The usable size is glibc's.
  static uint64_t usable_for(uint64_t size, Placement placement = Placement::main_arena) {
    if (placement == Placement::unknown) return size;
    return placement == Placement::mapped ? page_ceil(size + 16) - 16
                                          : std::max<uint64_t>((size + 23) / 16 * 16, 32) - 8;
  }
  void allocate(uint64_t address, uint64_t size, StackId stack = StackId::none,
                Placement placement = Placement::main_arena, Call call = Call::malloc) {
    add({.address = address,
         .size = size,
         .usable = usable_for(size, placement),
         .stack = stack,
         .call = call,
         .placement = placement});
  }
  void release(uint64_t address, Call call = Call::free) {
    add({.address = address, .kind = EventKind::release, .call = call});
  }
  void brk(uint64_t from, uint64_t to, StackId stack = StackId::none) {
    add({.address = to, .size = from, .stack = stack, .kind = EventKind::brk});
  }
  void end_process() { add({.kind = EventKind::process_end}); }

  // `resident` is ascending whole pages; each range becomes an anonymous mapping.
  void sample(const std::vector<Range>& resident, bool still = true) {
    logformat::Residency record{.process = process(), .time = time_ + tick_, .still = still};
    for (const Range range : resident) {
      record.mappings.push_back({.start = range.start, .end = range.end, .runs = {0, range.size() / page_size()}});
      record.rss_anon += range.size();
    }
    add({.size = log_.add(record), .kind = EventKind::residency});
  }
  // Of these processes, ascending, which all get the same pages. Each is taken as forked from the first.
  void service_sample(const std::vector<ProcessId>& processes, const logformat::ProcessPages& pages = {},
                      logformat::ProcessShare share = {}) {
    logformat::ServiceSample record{.time = time_, .position = log_.event_count()};
    share.pages = log_.add(pages);
    for (const ProcessId id : processes) {
      share.process = id;
      share.relative = record.processes.empty() ? 0 : 1;
      record.processes.push_back(share);
    }
    log_.add(record);
  }
  void mark(const std::string& name, const std::vector<Range>& resident = {}) {
    if (!resident.empty()) sample(resident);
    add({.size = log_.add(logformat::Mark{name, process(), time_ + tick_, log_.event_count()}),
         .kind = EventKind::mark});
  }

  // The trace lives as long as the builder.
  logformat::TraceLocation finish() {
    log_.flush();
    log_.add(logformat::RecordingEnd{.time = time_, .events = log_.event_count()});
    return cut_short();
  }
  logformat::TraceLocation cut_short() {
    log_.close();
    return {folder_, log_path()};
  }

 private:
  static std::string make_folder() {
    std::string path = std::filesystem::temp_directory_path() / "mprofiler-test-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) throw_errno("cannot create " + path);
    return path;
  }

  ThreadId add_thread(ProcessId process, uint32_t tid) {
    processes_.push_back(process);
    return thread_ = ThreadId{log_.add(logformat::Thread{process, tid})};
  }

  std::string folder_;
  logformat::LogWriter log_;
  ThreadId thread_{};
  uint64_t time_ = 0, tick_ = kTick;
  std::vector<ProcessId> processes_;  // by thread
  std::vector<uint64_t> own_events_;  // by process
  std::map<std::string, FrameId> frames_;
  std::map<std::pair<uint32_t, FrameId>, uint32_t> nodes_;
};

}  // namespace mprofiler::analyzer
