// The memory that the shim and the tracer share, and how they meet. Both come from one build, so none of this is a
// stable format. The tracer trusts nothing that it reads here.
//
// Every process image gets a memory file of its own: a ProcessHeader, then one ring per thread. All of them also map
// the recording's one SessionPage.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "logformat/ring/linked_function.h"
#include "logformat/ring/shim_calls.h"
#include "logformat/support/processor.h"

namespace mprofiler::ring {

constexpr uint32_t kProtocolVersion = 4;

// The value is a Rendezvous, then kHiddenSuffix if the program did not ask for this variable to be passed on.
constexpr char kSessionVariable[] = "MPROFILER_SESSION";
constexpr char kHiddenSuffix = '!';

// What a new program's shim must know of the one before. The value is a PreloadChange, then the CallSet that seccomp
// filters forbid, in hex. The shim takes this variable out of the environment.
constexpr char kHandoverVariable[] = "MPROFILER_HANDOVER";

// How LD_PRELOAD differs from what the program that called exec asked for.
enum class PreloadChange : char { none = '=', variable_added = '+', shim_added = ':' };

// A large block has a mapping of its own, which may end where one of the shim's begins. Each of those starts with
// this many unused bytes, so that a small overrun does no more harm than in an untraced program.
constexpr size_t kOverrunRoom = kSmallestPage;

// A load waits for any recent store at the same offset in another page, until the processor has told them apart. So the
// words that every call touches lie at different offsets: a thread's state at 0, and the others at multiples of this.
constexpr size_t kHotWordSpacing = 1024;

// Random hex digits. Any user can find the socket, so each side proves itself with a secret from the environment.
struct Rendezvous {
  char socket_name[16];  // abstract, SOCK_SEQPACKET
  char shim_secret[32];
  char tracer_secret[32];
  char is_tracer_filtered;  // '1' if the tracer runs under a seccomp filter, which every program then inherits
};

enum class Greeting : uint32_t {
  exec,
  fork,
  attach,
  unreachable,  // only says that `path` is about to run without the shim, because of `obstacle`
  // `thread` is about to start the static program `path`, into which only ptrace can bring the shim. The tracer answers
  // these two by closing the connection.
  static_exec,
  exec_returned,  // so it needs no more tracing
};

// The shim's one message. The answer is the tracer's secret, with the process's and the session's memory files.
struct Hello {
  char shim_secret[32];
  uint32_t version;
  Greeting greeting;
  uint32_t obstacle;
  FailedCall failed_call;  // for Obstacle::failed_call
  uint32_t parent;         // ProcessHeader::id of the image that forked
  uint64_t fork_position;  // how many ordered records that one had written
  uint64_t program_break;
  uint64_t shim_address;
  uint32_t defines_malloc;  // the program itself does, so its calls need detours
  uint32_t thread;          // as the process knows it
  CallSet forbidden_calls;  // to that thread
  char allocator[16];
  char libc_version[16];
  char path[512];  // of the allocator's module
};

struct alignas(kSmallestPage) SessionPage {
  char unused[kOverrunRoom / 2];  // all that one page can spare
  // A robust futex: the kernel sets FUTEX_OWNER_DIED in it however the tracer ends.
  std::atomic<uint32_t> tracer_lifeline;
  std::atomic<uint32_t> stopped;
  std::atomic<uint32_t> lost_children;  // forked, but could not reach the tracer
  std::atomic<FailedCall> lost_child_cause;
  // Set to 1, with a futex wake, by whoever cannot wait for the tracer's next round.
  alignas(64) std::atomic<uint32_t> doorbell;
};
static_assert(sizeof(SessionPage) == kSmallestPage);

// When sampling: a counting Bloom filter of the recorded blocks that are live. The shim adds them and the tracer
// removes them. The release of any other block needs no record.
class SampleFilter {
 public:
  [[gnu::always_inline]] bool may_have(uint64_t address) const {
    return counts_[near_slot(address)].load(std::memory_order_relaxed) != 0 &&
           released_[released_slot(address)].load(std::memory_order_relaxed) != address &&
           counts_[far_slot(address)].load(std::memory_order_relaxed) != 0;
  }
  void add(uint64_t address) {
    take_back_release(address);
    change(address, 1);
  }
  void remove(uint64_t address) { change(address, -1); }

  // The tracer takes milliseconds to remove a block, in which its address may be reused thousands of times. So the shim
  // notes each release that it has recorded, before the allocator has the block back.
  void note_release(uint64_t address) { released_[released_slot(address)].store(address, std::memory_order_relaxed); }
  void take_back_release(uint64_t address) { released_[released_slot(address)].compare_exchange_strong(address, 0); }

 private:
  static constexpr unsigned kSlotBits = 16;
  static constexpr size_t kSlots = 1 << kSlotBits, kNotedReleases = 512;
  static constexpr uint8_t kSaturated = 255;

  // Neighbouring blocks share a cache line of the first half. Few releases get as far as the second.
  static size_t near_slot(uint64_t address) { return (address >> 4 ^ address >> 12) % kSlots; }
  static size_t far_slot(uint64_t address) { return kSlots + (address * 0x9E3779B97F4A7C15ULL >> (64 - kSlotBits)); }
  static size_t released_slot(uint64_t address) { return near_slot(address) % kNotedReleases; }

  void change(uint64_t address, int by) {
    for (const size_t slot : {near_slot(address), far_slot(address)}) {
      uint8_t count = counts_[slot].load();
      while (count != kSaturated && count + by >= 0 && !counts_[slot].compare_exchange_weak(count, count + by))
        continue;
    }
  }

  std::atomic<uint8_t> counts_[2 * kSlots];
  std::atomic<uint64_t> released_[kNotedReleases];
};

// Each ring is mapped by itself, so it and this header take whole pages of any size.
struct alignas(kLargestPageOfProcessor) ProcessHeader {
  char unused[kOverrunRoom + 2 * kHotWordSpacing];
  // Changes when threads must take their slow path: time has passed, a module was unloaded, or recording has ended.
  std::atomic<uint32_t> epoch;
  std::atomic<uint32_t> abandoned;  // no more is to be written into these rings
  uint32_t id;
  uint32_t ring_limit;  // how many fit the file
  uint32_t stack_limit;
  uint32_t has_own_filter;  // a seccomp filter that the tracer has not; an attached shim has not seen it
  uint32_t records_python;
  uint32_t has_common_clock;  // the time stamp counters of all cores are in step
  uint64_t sample_bytes;
  DetourRequest detours;

  alignas(64) std::atomic<uint32_t> ring_count;
  std::atomic<uint64_t> lost_events;
  std::atomic<FailedCall> stopped_by;      // the shim has given up, for want of this call
  std::atomic<uint32_t> has_short_stacks;  // the shim was not allowed to ask which memory is readable
  std::atomic<uint64_t> damaged_headers;   // of blocks that malloc returned
  std::atomic<uint64_t> extra_samples;     // taken so far, for allocators::ExtraSchedule

  alignas(kSmallestPage) SampleFilter sample_filter;
};

// One writer and one reader. Positions count words and wrap at 2^32. The words start on the next page.
struct alignas(kLargestPageOfProcessor) RingHeader {
  char unused[kOverrunRoom + 3 * kHotWordSpacing];
  std::atomic<uint32_t> head;           // the position behind the last record
  std::atomic<uint64_t> order;          // of the last ordered record; it moves just before the head
  std::atomic<uint64_t> shared_writes;  // how often ordering them took a write that all threads share
  alignas(128) std::atomic<uint32_t> tail;
  std::atomic<uint32_t> served;  // counts the requests that the tracer has answered
  alignas(128) std::atomic<uint32_t> writer_waits;
};

// Most programs do most of their allocating on a few threads, and a ring's pages cost nothing until they are written.
constexpr uint32_t kMaxRings = 32768;
constexpr uint32_t kLargeRings = 4, kMediumRings = 28;
constexpr size_t kLargeRingBytes = 4 << 20, kMediumRingBytes = 1 << 20, kSmallRingBytes = 64 << 10;

constexpr size_t ring_bytes(uint32_t index) {
  return index < kLargeRings                  ? kLargeRingBytes
         : index < kLargeRings + kMediumRings ? kMediumRingBytes
                                              : kSmallRingBytes;
}

constexpr size_t ring_offset(uint32_t index) {
  const size_t large = index < kLargeRings ? index : kLargeRings;
  const size_t medium = index - large < kMediumRings ? index - large : kMediumRings;
  return sizeof(ProcessHeader) + index * sizeof(RingHeader) + large * kLargeRingBytes + medium * kMediumRingBytes +
         (index - large - medium) * kSmallRingBytes;
}

}  // namespace mprofiler::ring
