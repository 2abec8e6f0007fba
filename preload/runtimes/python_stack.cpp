#include "preload/runtimes/python_stack.h"

#include <array>
#include <utility>

#include "preload/elf/libc_features.h"
#include "preload/runtimes/python_interpreter.h"

namespace mprofiler::preload {
namespace {

using python::FoundFrames;
using python::RunningFrame;

// The interpreter's frames are in order whenever it calls out.
struct TrustedMemory {
  template <class T>
  T get(uintptr_t address) const {
    return at_address<const T>(address);
  }
};

// A signal handler, or a switch of fibers, can find them half written.
struct ProbedMemory {
  StackMemory& pages;

  template <class T>
  T get(uintptr_t address) const {
    return address % sizeof(T) == 0 && pages.can_read(address & ~uintptr_t{7}) ? at_address<const T>(address) : 0;
  }
};

// The walker's stack from its innermost frame on, without the mark of a cut.
class NativeFrames {
 public:
  explicit NativeFrames(const StackWalker& walker) : walker_(walker) {}

  bool is_cut() const { return walker_.depth() != 0 && walker_.return_address(0) == ring::kCutFrame; }
  uint32_t size() const { return walker_.depth() - (is_cut() ? 1 : 0); }
  uintptr_t return_address(uint32_t index) const { return walker_.return_address(walker_.depth() - 1 - index); }
  uintptr_t stack_pointer(uint32_t index) const { return walker_.stack_pointer(walker_.depth() - 1 - index); }
  bool is_in_eval_loop(uint32_t index) const { return interpreter.eval_loop.contains(return_address(index)); }

 private:
  const StackWalker& walker_;
};

// Only a thread that is inside the interpreter proves that its library is relocated, and not about to be unloaded.
bool may_ask_interpreter(const NativeFrames& native) {
  // From 3.15 the answer is in thread-local storage, for which the loader may be allocating right now.
  const python::Layout* layout = interpreter.release.layout;
  if (layout == nullptr || (layout->minor >= 15 && program.loader.contains(native.return_address(0)))) return false;
  for (uint32_t index = 0; index < native.size(); ++index) {
    if (interpreter.extent.contains(native.return_address(index))) return true;
  }
  return false;
}

// Finalisation frees the states of other threads, so a pointer from one counts only if that had not begun after it
// was loaded.
template <class Memory>
struct UnlessFinalizing {
  Memory memory;
  uintptr_t thread_state;

  template <class T>
  [[gnu::always_inline]] T get(uintptr_t address) const {
    constexpr uintptr_t kStateBytes = 256;
    const T value = memory.template get<T>(address);
    return address - thread_state < kStateBytes && interpreter.is_finalizing() != 0 ? 0 : value;
  }
};

// Gives use(reader, thread state), or an empty result if the thread has no frames that may be read.
template <class Memory, class Use>
[[gnu::always_inline]] inline auto with_own_frames(const python::Layout& layout, Memory memory, const Use& use) {
  const auto use_with = [&](auto from, uintptr_t state) __attribute__((always_inline)) {
    return use(python::FrameReader(layout, interpreter.code_type, from), state);
  };
  const uintptr_t state = interpreter.is_finalizing() == 0 ? address_of(interpreter.thread_state()) : 0;
  if (state == 0 || memory.template get<uint64_t>(state + layout.thread_id) != thread_pointer()) {
    return decltype(use_with(memory, state)){};
  }
  return is_single_threaded() ? use_with(memory, state) : use_with(UnlessFinalizing<Memory>{memory, state}, state);
}

// Most stacks have been seen before, so this keeps nothing of the frames. It is a sum, so that no frame's
// multiplication waits for another's, and each term depends on its depth.
template <class Memory>
[[gnu::always_inline]] inline uint64_t hash_own_frames(const python::Layout& layout, Memory memory) {
  return with_own_frames(
      layout, memory, [](auto reader, uintptr_t state) __attribute__((always_inline)) {
        constexpr uint64_t kStep = 0x9E3779B97F4A7C15ULL;
        uint64_t hash = 0, salt = 0;
        const auto on_frame = [&](const RunningFrame& frame) {
          salt += kStep;
          const auto product = static_cast<__uint128_t>(identity_of_code(frame.code) * 0xBF58476D1CE4E5B9ULL) *
                               (frame.instruction * 0x94D049BB133111EBULL + salt);
          hash += static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
        };
        reader.visit(state, MixedStack::kMostPythonFrames, on_frame, [&](uint64_t /*call*/) { salt += kStep; });
        return hash;
      });
}

// A copy for each version, in which the offsets are constants.
template <size_t kIndex>
uint64_t hash_trusted_frames() {
  static constexpr python::Layout kLayout = python::kLayouts[kIndex];
  return hash_own_frames(kLayout, TrustedMemory());
}

constexpr auto kTrustedHashers = []<size_t... kIndexes>(std::index_sequence<kIndexes...>) {
  return std::array{hash_trusted_frames<kIndexes>...};
}
(std::make_index_sequence<std::size(python::kLayouts)>());

[[gnu::noinline]] uint64_t hash_probed_frames(Thread& thread) {
  return hash_own_frames(*interpreter.release.layout, ProbedMemory{thread.walker.memory()});
}

FoundFrames read_own_frames(Thread& thread) {
  const auto read = [&](auto reader, uintptr_t state) {
    return reader.read(state, thread.mixed.python_frames, MixedStack::kMostPythonFrames);
  };
  const python::Layout& layout = *interpreter.release.layout;
  return thread.walker.is_usual() ? with_own_frames(layout, TrustedMemory(), read)
                                  : with_own_frames(layout, ProbedMemory{thread.walker.memory()}, read);
}

void send_code_part(RingWriter& ring, const python::CodePart& part) {
  for (uint32_t sent = 0; sent < part.bytes; sent += ring::kMaxTextBytes) {
    const uint32_t bytes = part.bytes - sent < ring::kMaxTextBytes ? part.bytes - sent : ring::kMaxTextBytes;
    ring.write_words(ring::Type::python_bytes, 1 + (bytes + 7) / 8, [&](uint32_t index) {
      if (index == 0) return uint64_t{bytes};
      uint64_t word = 0;
      for (uint32_t at = (index - 1) * 8; at < bytes && at < index * 8; ++at) {
        word |= uint64_t{at_address<const uint8_t>(part.address + sent + at)} << (at % 8 * 8);
      }
      return word;
    });
  }
}

// The code object may be gone by the time the tracer reads the ring, so its names and lines are copied into that.
uint32_t number_of_code(Thread& thread, uintptr_t code) {
  const uint64_t identity = identity_of_code(code);
  MixedStack::KnownCode& known = thread.mixed.known_codes[(code >> 4 ^ code >> 15) % MixedStack::kKnownCodes];
  if (known.identity == identity) return known.number;
  const python::Layout& layout = *interpreter.release.layout;
  TrustedMemory memory;
  const python::CodeParts parts = python::read_code_parts(layout, code, memory);
  for (const python::CodePart& part : {parts.name, parts.file, parts.line_table}) send_code_part(thread.ring, part);
  known = {.identity = identity, .number = thread.mixed.code_count++};
  thread.ring.write(ring::Type::python_code, {known.number, layout.minor, parts.first_line, parts.name.bytes,
                                              parts.name.width, parts.file.bytes, parts.file.width});
  return known.number;
}

void forget_what_was_sent(Thread& thread) {
  MixedStack& mixed = thread.mixed;
  mixed.ring = thread.header;
  mixed.generation = thread.walker.generation();
  mixed.code_count = mixed.sent_depth = 0;
  for (MixedStack::KnownCode& known : mixed.known_codes) {
    // Reading first leaves untouched pages clean.
    if (known.identity != 0) known.identity = 0;
  }
}

// Fills MixedStack::merged, and returns its depth.
uint32_t merge_frames(Thread& thread, const NativeFrames& native, FoundFrames found) {
  MixedStack& mixed = thread.mixed;
  const uint32_t limit = thread.header->stack_limit < ring::kMaxFrames ? thread.header->stack_limit : ring::kMaxFrames;
  uint32_t depth = 0, python_depth = 0;
  bool is_cut = native.is_cut() || found.is_cut;
  const auto has_room = [&] {
    const bool is_full = depth == limit || (found.is_cut && python_depth == found.count);
    is_cut |= is_full;
    return !is_full;
  };
  const auto add_native = [&](uint32_t index) {
    if (!has_room()) return false;
    mixed.merged[depth++] = native.return_address(index);
    return true;
  };
  const auto add_python = [&](const RunningFrame& frame) {
    if (!has_room()) return false;
    mixed.merged[depth++] = ring::python_frame_word(number_of_code(thread, frame.code), frame.instruction);
    ++python_depth;
    return true;
  };
  python::interleave(mixed.python_frames, found.count, native, add_native, add_python);
  if (is_cut) mixed.merged[depth++] = ring::kCutFrame;
  return depth;
}

[[gnu::noinline]] void send_stack(Thread& thread, uint64_t hash, bool has_python_frames) {
  MixedStack& mixed = thread.mixed;
  const NativeFrames native(thread.walker);
  const FoundFrames found = has_python_frames ? read_own_frames(thread) : FoundFrames();
  if (found.count != 0) {
    watch_code_objects();
    if (!interpreter.are_objects_settled.exchange(true))
      report_python_obstacle(thread, python::Obstacle::other_allocator);
  }
  if (mixed.ring != thread.header || mixed.generation != thread.walker.generation() ||
      mixed.code_count + found.count > ring::kMaxPythonCodes) {
    forget_what_was_sent(thread);
  }
  const uint32_t depth = merge_frames(thread, native, found);
  uint32_t kept = 0;
  while (kept < depth && kept < mixed.sent_depth && mixed.sent[kept] == mixed.merged[depth - 1 - kept]) ++kept;
  for (uint32_t index = kept; index < depth; ++index) mixed.sent[index] = mixed.merged[depth - 1 - index];
  mixed.sent_depth = depth;
  thread.stacks.add(hash, kept, depth, thread.ring, [&](uint32_t index) { return mixed.sent[index]; });
}

}  // namespace

uint64_t add_python_frames(Thread& thread, uint64_t native_hash) {
  const bool has_other_threads = !is_single_threaded();
  uint64_t python_hash = 0;
  if (!thread.mixed.is_in_release && may_ask_interpreter(NativeFrames(thread.walker))) {
    if (has_other_threads) thread.mixed.is_reading.store(1);
    const size_t version = interpreter.release.layout->minor - python::kLayouts[0].minor;
    python_hash = thread.walker.is_usual() ? kTrustedHashers[version]() : hash_probed_frames(thread);
  }
  const uint64_t hash = native_hash + python_hash;
  if (!thread.stacks.has(hash)) send_stack(thread, hash, python_hash != 0);
  if (has_other_threads) thread.mixed.is_reading.store(0, std::memory_order_release);
  return hash;
}

}  // namespace mprofiler::preload
