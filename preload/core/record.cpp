#include "preload/core/record.h"

namespace mprofiler::preload {

void record_event(Thread& thread, const RareEvent& event) {
  const uint32_t rest = uint32_t{event.alignment_log2} << 8 | static_cast<uint8_t>(event.kind);
  thread.ring.write_ordered(ring::Type::event, ring::pack_details(event.call, event.placement, rest), event.address,
                            event.size, event.usable, uint64_t{event.stack_slot});
}

void record_thread_name(Thread& thread) {
  char name[16] = {};
  system_call(SYS_prctl, PR_GET_NAME, name);
  thread.ring.write(ring::Type::thread_name, {}, name);
}

uint32_t unwound_stack_slot(Thread& thread, const CallerFrame& caller) {
  const uint64_t hash = thread.walker.walk(caller);
  if (const auto complete = process.complete_stack) {
    return thread.stacks.slot_of(complete(thread, hash), thread.walker, thread.ring);
  }
  // The outline is made while the slot is fetched from memory.
  thread.stacks.prefetch(hash);
  return thread.stacks.shortcuts().learn(caller, thread.walker,
                                         [&] { return thread.stacks.slot_of(hash, thread.walker, thread.ring); });
}

uint32_t release_stack_slot(Thread& thread, const CallerFrame& caller) {
  if (process.complete_stack == nullptr) return stack_slot(thread, caller);
  thread.mixed.is_in_release = true;
  const uint32_t slot = stack_slot(thread, caller);
  thread.mixed.is_in_release = false;
  return slot;
}

void record_new_break(Thread& thread, const CallerFrame& caller, bool is_release) {
  const auto current_break = [] { return address_of(__atomic_load_n(&__curbrk, __ATOMIC_RELAXED)); };
  uintptr_t known = process.known_break;
  uintptr_t current = current_break();
  if (current == known || !process.known_break.compare_exchange_strong(known, current)) return;
  // __curbrk is 0 until the first question about the break.
  if (current == 0 || (known == 0 && current == process.initial_break)) return;

  // Threads can record their moves in the wrong order, so a thread that finds the break moved again meanwhile records
  // the latest one too.
  const uint32_t slot = is_release ? release_stack_slot(thread, caller) : stack_slot(thread, caller);
  for (uintptr_t recorded = 0; recorded != current && current != 0; current = process.known_break) {
    record_event(thread, {.kind = EventKind::brk, .address = recorded = current, .stack_slot = slot});
  }
}

allocators::GlibcBlockHeader checked_glibc_header(Thread& thread, const void* block, size_t size) {
  const allocators::GlibcBlockHeader header = glibc_header_of(block).with_whole_mapping(address_of(block));
  if (header.is_possible_for(address_of(block), size)) return header;
  ++thread.header->damaged_headers;
  return allocators::GlibcBlockHeader::for_request(size, address_of(block) < address_of(__curbrk));
}

uint8_t count_sampled_block(Thread& thread, uintptr_t address, size_t size) {
  ring::ProcessHeader& header = *thread.header;
  const uint8_t extra_spacing = thread.sampler.extra_spacing(size);
  thread.sampler.draw_next(header.sample_bytes,
                           extra_spacing != 0 ? ++header.extra_samples : header.extra_samples.load());
  header.sample_filter.add(address);
  return extra_spacing;
}

}  // namespace mprofiler::preload
