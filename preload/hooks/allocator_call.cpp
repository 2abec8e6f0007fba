#include "preload/hooks/allocator_call.h"

#include "preload/hooks/intercept.h"
#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

using allocators::Request;
using allocators::Shape;

void* as_block(Word address) { return reinterpret_cast<void*>(address); }

// A HookScope that also hides the allocator's calls from other hooks. It records nothing if there is no recording.
class CallScope {
 public:
  explicit CallScope(const AllocatorCall& call, Word released = 0)
      : call_(call), scope_(call.caller, as_block(released)), thread_(scope_.thread()) {
    if (thread_ != nullptr) thread_->hides_inner_calls = true;
  }
  ~CallScope() {
    if (thread_ != nullptr) thread_->hides_inner_calls = false;
  }

  // False if nothing was recorded.
  bool allocated(Word block, size_t size, size_t alignment = 0) const {
    if (thread_ == nullptr) return false;
    // Even if it is left out, so that an outer hook does not give the block a second chance.
    thread_->last_allocated = block;
    if (block == 0 || is_left_out_by_sampling(*thread_, size)) return false;
    const size_t usable = usable_size_of(block, call_.code);
    write_allocation(*thread_, {*thread_, call_.caller}, call_.entry.call, as_block(block), size,
                     usable > size ? usable : size, Placement::unknown, alignment);
    return true;
  }

  // Likewise.
  bool releasing(Word block, Call call) const {
    if (thread_ == nullptr || block == 0 || !may_be_recorded(as_block(block))) return false;
    write_release(*thread_, call, block);
    return true;
  }

  // `reallocate` gives the new block, or 0.
  template <class Reallocate>
  void reallocating(Word old_block, size_t size, const Reallocate& reallocate) const {
    // With size 0 the old block goes whatever the result. Otherwise the tracer waits for the next record to see.
    const bool is_undecided = releasing(old_block, size == 0 ? Call::free : Call::realloc) && size != 0;
    const Word block = reallocate();
    if (allocated(block, size) || !is_undecided) return;
    const bool is_gone = block != 0 || call_.entry.shape == Shape::reallocates_or_frees;
    thread_->ring.write(is_gone ? ring::Type::call_succeeded : ring::Type::call_failed, {});
  }

  // A wrapper may pass the call on to an exported hook, which would count it towards the next sample once more.
  Word make() const {
    if (thread_ == nullptr || process.sample_filter == nullptr) return call_.make();
    const allocators::AllocationSampler sampler = thread_->sampler;
    const Word result = call_.make();
    thread_->sampler = sampler;
    return result;
  }

  void trimmed(size_t pad) const {
    if (thread_ == nullptr) return;
    record_event(*thread_, {.kind = EventKind::trim, .size = pad, .stack_slot = stack_slot(*thread_, call_.caller)});
  }

  void set_option() const {
    if (thread_ == nullptr) return;
    const auto argument = [&](size_t index) { return static_cast<uint64_t>(static_cast<int>(call_.arguments[index])); };
    record_event(*thread_, {.kind = EventKind::mallopt, .address = argument(0), .size = argument(1)});
  }

 private:
  const AllocatorCall& call_;
  HookScope scope_;
  Thread* thread_;
};

// The block of a function that returns it, or that stores it and returns 0.
Word block_from(Word result, const Request& request) {
  if (request.result_address == 0) return result;
  return static_cast<int>(result) == 0 ? at_address<Word>(request.result_address) : 0;
}

bool is_last_block(Word block) {
  const Thread* thread = cached_thread();
  return thread != nullptr && thread->last_allocated == block;
}

// A release must be recorded before the call, and no hook may span one that throws. So realloc is tried first.
Word reallocate_or_throw(const AllocatorCall& call, const Request& request) {
  Word block = 0;
  CallScope(call).reallocating(request.block, request.size, [&] {
    return block = reinterpret_cast<Word (*)(Word, size_t)>(call.code.helper)(request.block, request.size);
  });
  if (block != 0) return block;
  begin_throwing_call(call.caller);
  block = call.make();
  if (!is_last_block(block)) CallScope(call).reallocating(request.block, request.size, [&] { return block; });
  return block;
}

void release_blocks_of_heap(const AllocatorCall& call, Word heap) {
  using Visitor = bool (*)(Word heap, Word area, Word block, size_t size, const CallScope* scope);
  const Visitor release = [](Word, Word, Word block, size_t, const CallScope* scope) {
    scope->releasing(block, Call::free);
    return true;
  };
  const CallScope scope(call);
  constexpr bool kVisitsBlocks = true;
  reinterpret_cast<bool (*)(Word, bool, Visitor, const CallScope*)>(call.code.helper)(heap, kVisitsBlocks, release,
                                                                                      &scope);
}

Word make_in_scope(const AllocatorCall& call, const Request& request) {
  const Shape shape = call.entry.shape;
  const CallScope scope(call, shape == Shape::releases ? request.block : 0);
  Word result = 0;
  const auto make = [&] { return block_from(result = scope.make(), request); };
  if (shape == Shape::releases) {
    scope.releasing(request.block, call.entry.call);
    make();
  } else if (shape == Shape::reallocates || shape == Shape::reallocates_or_frees) {
    scope.reallocating(request.block, request.size, make);
  } else if (shape == Shape::reallocates_stored) {
    scope.reallocating(block_from(0, request), request.size, make);
  } else if (shape == Shape::resizes_in_place) {
    scope.reallocating(request.block, request.size, [&] { return make() >= request.size ? request.block : 0; });
  } else if (shape == Shape::copies_text || shape == Shape::copies_wide_text) {
    if (const Word copy = make(); copy != 0 && request.destination == 0) {
      scope.allocated(
          copy, shape == Shape::copies_text ? length_of(&at_address<char>(copy)) + 1 : usable_size_of(copy, call.code));
    }
  } else if (shape == Shape::trims) {
    make();
    scope.trimmed(request.size);
  } else if (shape == Shape::sets_option) {
    if (static_cast<int>(make()) != 0) scope.set_option();
  } else if (shape == Shape::starts) {
    make();
  } else {
    scope.allocated(make(), request.size, request.alignment);
  }
  return result;
}

}  // namespace

Word make_recorded(const AllocatorCall& call) {
  const Request request = call.request();
  // Without a place for its result, a function only returns an error.
  if (call.entry.arguments[0] == 'R' && request.result_address == 0) return call.make();
  switch (call.entry.shape) {
    case Shape::allocates_or_throws: {
      begin_throwing_call(call.caller);
      const Word block = call.make();
      record_unless_last(call, block);
      return block;
    }
    case Shape::reallocates_or_throws:
      return reallocate_or_throw(call, request);
    case Shape::destroys_heap:
      if (request.block != 0 && connected_header() != nullptr) release_blocks_of_heap(call, request.block);
      return call.make();
    default:
      return make_in_scope(call, request);
  }
}

void forget_last_block() {
  if (Thread* thread = cached_thread()) thread->last_allocated = 0;
}

void record_unless_last(const AllocatorCall& call, Word block) {
  if (is_last_block(block)) return;
  const Request request = call.request();
  CallScope(call).allocated(block, request.size, request.alignment);
}

void record_release_of(const AllocatorCall& call, Word block) { CallScope(call).releasing(block, call.entry.call); }

}  // namespace mprofiler::preload
