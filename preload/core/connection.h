// This process image's connection to the tracer. The socket lives only for the greeting; all else is shared memory.
#pragma once

#include "logformat/ring/preload_obstacle.h"
#include "logformat/ring/shared_memory.h"
#include "preload/core/program.h"
#include "preload/elf/libc_features.h"

namespace mprofiler::preload {

struct Thread;
struct ThreadDirectory;

constexpr size_t kCachedThreads = 1024;
constexpr size_t kCodeDeathCounters = 1 << 16;
constexpr uint32_t kOwnEventCounts = 2048;

// The kernel zeroes this in a forked child, however the fork was made. The child then connects by itself.
struct alignas(kLargestPageOfProcessor) ProcessState {
  std::atomic<Thread*> thread_by_tid[kCachedThreads];
  char unused[ring::kHotWordSpacing];
  std::atomic<ring::ProcessHeader*> header;  // null until connected
  ring::SampleFilter* sample_filter;         // null unless sampling
  // Null unless Python's frames are recorded. It takes the hash of the walker's stack, and gives that of the whole.
  uint64_t (*complete_stack)(Thread&, uint64_t);
  std::atomic<uintptr_t> known_break;
  uintptr_t initial_break;
  std::atomic<bool> has_given_up;
  long pid;
  ThreadDirectory* threads;
  std::atomic<uint16_t>* code_deaths;       // how many of Python's code objects were freed, by a hash of their address
  std::atomic<uint32_t> module_generation;  // counts unloads
  std::atomic<uint32_t> announced_modules;
  // See EventOrder.
  alignas(64) std::atomic<uintptr_t> sole_writer;
  std::atomic<bool> counts_stamps;
  std::atomic<uint64_t> counted_stamps;
  alignas(64) std::atomic<uint32_t> connect_lock, thread_lock, module_lock;
};

// What a forked child keeps, to find the tracer and to say where its heap came from.
struct InheritedState {
  uint64_t events_at_connect;
  uint32_t process_id;
  bool has_connected;
  bool has_rendezvous;
  ring::Rendezvous rendezvous;
  ring::SessionPage* session;
  uintptr_t main_thread;           // its thread pointer
  AddressRange shell_environment;  // for system and popen; empty until it is needed
  // Their sum in a child is how many events came before the fork. Each thread has its own, as far as they go.
  alignas(64) uint64_t other_event_count;
  alignas(64) uint64_t event_counts[kOwnEventCounts];
};

extern ProcessState process;
extern InheritedState inherited;

bool is_tracer_listening(const ring::SessionPage& session);
void wake_tracer(ring::SessionPage& session);

// Takes the text of ring::kSessionVariable.
void set_rendezvous(const char* text);

// Connects if this image has not tried yet. Null if there is no recording, or no more.
ring::ProcessHeader* connected_header();

// Joins a new recording, leaving any earlier one.
bool connect_to_tracer(ring::Greeting greeting);

// For a new process, thread or program, before the calls that it takes to record it.
void update_forbidden_calls();

// Whether the caller is a vfork child, which shares the memory of a parent that lives on.
bool is_vfork_child();

// After connect_to_tracer has failed for a new program or an attach.
void report_failed_connection();

// A vfork child may call this. Obstacle::failed_call refers to last_failed_call.
void report_unreachable(const char* path, ring::Obstacle obstacle);

// Sends Greeting::static_exec or exec_returned, and waits until the tracer has acted. A vfork child may call this.
void report_exec(ring::Greeting greeting, const char* path);

}  // namespace mprofiler::preload
