#include "preload/core/thread.h"

#include <cerrno>

#include "preload/core/record.h"

extern "C" void* __libc_stack_end;

namespace mprofiler::preload {

struct ThreadDirectory {
  struct Slot {
    std::atomic<uint64_t> key;  // depth << 32 | Thread::tid
    Thread* thread;
    int32_t kernel_tid;
    std::atomic<bool> has_ended;
  };

  std::atomic<uint32_t> count;
  uint32_t next_to_probe;
  Slot slots[ring::kMaxRings];
  RuleTable rules;
};

namespace {

bool is_gone(const ThreadDirectory::Slot& slot) {
  // glibc gives a descriptor to a new thread only when the old one is gone.
  if (slot.thread->descriptor == thread_pointer())
    return slot.thread->tid != thread_descriptor_field(program.tid_offset);
  return system_call(SYS_tgkill, process.pid, slot.kernel_tid, 0) == -ESRCH;
}

ThreadDirectory::Slot* take_slot(ThreadDirectory& directory) {
  const uint32_t count = directory.count;
  for (uint32_t index = 0; index < count; ++index) {
    if (directory.slots[index].has_ended && is_gone(directory.slots[index])) return &directory.slots[index];
  }
  // Some threads end without running their destructors, so each new thread checks a few of the others.
  constexpr uint32_t kProbes = 4;
  for (uint32_t probe = 0; probe < kProbes && probe < count; ++probe) {
    ThreadDirectory::Slot& slot = directory.slots[directory.next_to_probe++ % count];
    if (is_gone(slot)) return &slot;
  }
  if (count == ring::kMaxRings) return nullptr;
  ThreadDirectory::Slot& slot = directory.slots[count];
  slot.thread = static_cast<Thread*>(map_memory(sizeof(Thread)));
  if (slot.thread == nullptr) return nullptr;
  slot.thread->slot = count;
  directory.count.store(count + 1, std::memory_order_release);
  return &slot;
}

ThreadDirectory::Slot* find_slot(uint64_t key) {
  ThreadDirectory* directory = process.threads;
  const uint32_t count = directory != nullptr ? directory->count.load(std::memory_order_acquire) : 0;
  for (uint32_t index = 0; index < count; ++index) {
    if (directory->slots[index].key.load(std::memory_order_relaxed) == key) return &directory->slots[index];
  }
  return nullptr;
}

// Records the start of the calling thread, and arranges for its end to be recorded.
void begin_thread(Thread& thread) {
  if (program.thread_end_key < kNoThreadEndKey) libc.set_key(program.thread_end_key, reinterpret_cast<void*>(1));
  thread.ring.write(ring::Type::time, {thread.last_stamp = monotonic_time()});
  record_thread_name(thread);
  record_event(thread, {.kind = EventKind::thread_start});
}

// Memory may be back at the next call, but a call that is forbidden or missing stays so.
void stop_unless_out_of_memory(ring::ProcessHeader& header) {
  const ring::FailedCall failure = last_failed_call;
  if (!failure || failure.error == ENOMEM) return;
  header.stopped_by = failure;
  header.abandoned = 1;
  ++header.epoch;
}

Thread* register_thread(ring::ProcessHeader& header, uint64_t key) {
  update_forbidden_calls();
  const LockHeld lock(process.thread_lock);
  if (lock.is_nested()) return nullptr;
  if (process.threads == nullptr) process.threads = static_cast<ThreadDirectory*>(map_memory(sizeof(ThreadDirectory)));
  if (process.threads == nullptr) return nullptr;
  ThreadDirectory::Slot* slot = find_slot(key);
  if (slot == nullptr) slot = take_slot(*process.threads);
  if (slot == nullptr) return nullptr;

  Thread& thread = *slot->thread;
  // A vfork child acts for the thread that waits for it. After a raw fork, the descriptor holds the parent's id.
  const long kernel_tid = is_vfork_child() ? 0 : system_call(SYS_gettid);
  slot->kernel_tid = static_cast<int32_t>(kernel_tid > 0 ? kernel_tid : key);
  slot->has_ended = false;
  slot->key = key;
  thread.descriptor = 0;
  if (thread.header != &header) {
    if (!thread.ring.open(header, *inherited.session)) return nullptr;
    thread.header = &header;
    thread.stacks.clear();
  }
  if (inherited.main_thread == 0 && slot->kernel_tid == process.pid) inherited.main_thread = thread_pointer();
  const bool is_main = inherited.main_thread == thread_pointer();
  const uintptr_t stack_top = is_main ? page_end(address_of(__libc_stack_end)) : thread_pointer();

  thread.tid = static_cast<uint32_t>(key);
  thread.descriptor = thread_pointer();
  thread.is_in_hook = false;
  thread.keeps_stacks = header.stack_limit != 0;
  thread.last_stamp = 0;
  thread.ring.start_thread(thread.slot);
  thread.stacks.shortcuts().start_thread();
  thread.walker.reset(process.threads->rules, stack_top, header.stack_limit);
  thread.sampler.start(monotonic_time() ^ key << 32, header.sample_bytes, header.extra_samples);

  thread.ring.write(ring::Type::thread, {static_cast<uint64_t>(slot->kernel_tid), stack_top - 1});
  if (key >> 32 == 0) begin_thread(thread);
  return &thread;
}

}  // namespace

Thread* find_thread(ring::ProcessHeader& header, unsigned depth) {
  Thread* thread = depth == 0 ? cached_thread() : nullptr;
  if (thread != nullptr && thread->header == &header) return thread;

  const uint32_t tid = thread_descriptor_field(program.tid_offset);
  const uint64_t key = uint64_t{depth} << 32 | tid;
  const ThreadDirectory::Slot* slot = find_slot(key);
  thread = slot != nullptr ? slot->thread : nullptr;
  // A hook that began during an earlier recording still uses that recording's ring.
  const bool is_own = thread != nullptr && thread->descriptor == thread_pointer();
  if (!is_own || (thread->header != &header && !thread->is_in_hook)) {
    last_failed_call = ring::FailedCall{};
    thread = register_thread(header, key);
    if (thread == nullptr) stop_unless_out_of_memory(header);
  }
  if (thread != nullptr && depth == 0) {
    process.thread_by_tid[tid % kCachedThreads].store(thread, std::memory_order_relaxed);
  }
  return thread;
}

void offer_for_reuse(const Thread& thread) { process.threads->slots[thread.slot].has_ended = true; }

const Thread* thread_in_slot(uint32_t slot) {
  return process.threads != nullptr && slot < process.threads->count ? process.threads->slots[slot].thread : nullptr;
}

AddressRange thread_directory_mapping() { return mapping_of(process.threads, sizeof(ThreadDirectory)); }

}  // namespace mprofiler::preload
