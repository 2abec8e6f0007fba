// What the shim writes into a ring: 64-bit words, of which a record's first is
//
//     63          32 31        8 7    0
//    |  order step  |  details  | type |
//
// An ordered record becomes exactly one event. Its *order*, which is its place among the events of its process, is that
// of the ring's previous one plus the step. The other records say something about those that follow in the same ring;
// their details are their length in words.
#pragma once

#include <cstdint>

#include "logformat/allocators/call.h"
#include "logformat/ring/event_kind.h"

namespace mprofiler::ring {

enum class Type : uint8_t {
  // Ordered.
  allocate,         // address; size << 32 | stack slot. Details: Call, Placement, usable - size
  release,          // address. Details: Call
  object_allocate,  // as allocate
  object_release,   // as release
  event,            // address; size; usable; stack slot. Details: Call, Placement, EventKind, alignment

  time,         // CLOCK_MONOTONIC
  call_failed,  // the realloc or mremap whose release came just before has failed. Any other record means success
  call_succeeded,
  thread,       // tid; an address on its stack. Later records come from this new thread
  thread_name,  // text
  frames,       // how many frames of the previous stack stay; return addresses, outermost first
  stack,        // slot: from now on it names the stack that `frames` built
  pool,         // text: the pool of the next pool event
  counter,      // CLOCK_MONOTONIC; a double; text
  // Load bias; address of its dynamic section; start and end of its first mapping, or zeros; text: its name. It applies
  // at the next request.
  module,

  python_bytes,  // a count; that many bytes, which are added to those for the next python_code
  // Its number in this ring; minor version; first line; the bytes and the width of a character in its name, and the
  // same of its file. The bytes after those two texts are its line table.
  python_code,
  python_obstacle,  // a python::Obstacle

  order,  // the next step counts from this

  // Requests: the thread waits until RingHeader::served moves.
  sync,
  mark,  // text
  exit,
};

constexpr bool is_ordered(Type type) { return type <= Type::event; }
constexpr uint32_t kAllocateWords = 3, kReleaseWords = 2, kEventWords = 5, kOrderWords = 2;
// Orders that come from a counter lie above all that a clock gives.
constexpr uint64_t kFirstCountedOrder = 1ULL << 63;

constexpr uint32_t kMaxTextBytes = 4096;  // text ends with a zero byte, and longer text is cut
constexpr uint32_t kMaxFramesPerRecord = 512;
constexpr uint32_t kMaxRecordWords = kMaxTextBytes / 8 + 8;
constexpr uint32_t kMaxFrames = 8192;
constexpr uint32_t kMaxStackSlots = 1 << 20;  // slot 0 means no stack
constexpr uint32_t kMaxSlack = (1 << 18) - 1;

// In place of a return address: the outer frames were not kept.
constexpr uint64_t kCutFrame = 1;

// Also in place of a return address, with the instruction as in python::RunningFrame:
//
//     63    48 47         24 23          0
//    |  tag   | code number | instruction |
constexpr uint64_t kPythonFrameTag = 0x5059;
constexpr uint32_t kMaxPythonCodes = 1 << 20, kUnknownInstruction = (1 << 24) - 1;
constexpr uint64_t python_frame_word(uint32_t code_number, uint32_t instruction) {
  return kPythonFrameTag << 48 | uint64_t{code_number} << 24 |
         (instruction < kUnknownInstruction ? instruction : kUnknownInstruction);
}
constexpr bool is_python_frame(uint64_t word) { return word >> 48 == kPythonFrameTag; }
constexpr uint32_t code_number_of(uint64_t word) { return word >> 24 & 0xffffff; }
constexpr uint32_t instruction_of(uint64_t word) { return word & kUnknownInstruction; }

constexpr uint64_t first_word(Type type, uint32_t details, uint32_t order_step = 0) {
  return uint64_t{order_step} << 32 | details << 8 | static_cast<uint8_t>(type);
}
constexpr Type type_of(uint64_t word) { return static_cast<Type>(word & 0xff); }
constexpr uint32_t details_of(uint64_t word) { return static_cast<uint32_t>(word) >> 8; }
constexpr uint32_t order_step_of(uint64_t word) { return word >> 32; }

//     23                 6 5       4 3    0
//    |        rest        |placement| call |   rest: the slack, or alignment << 8 | kind
constexpr uint32_t pack_details(logformat::Call call, logformat::Placement placement, uint32_t rest) {
  return rest << 6 | static_cast<uint32_t>(placement) << 4 | static_cast<uint32_t>(call);
}
constexpr logformat::Call call_of(uint32_t details) { return static_cast<logformat::Call>(details & 15); }
constexpr logformat::Placement placement_of(uint32_t details) {
  return static_cast<logformat::Placement>(details >> 4 & 3);
}
constexpr uint32_t rest_of(uint32_t details) { return details >> 6; }

}  // namespace mprofiler::ring
