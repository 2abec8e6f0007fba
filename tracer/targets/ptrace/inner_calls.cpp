#include "tracer/targets/ptrace/inner_calls.h"

#include <algorithm>

#include "logformat/allocators/standard_functions.h"
#include "logformat/ring/static_program.h"
#include "tracer/arch/arch.h"

namespace mprofiler::tracer {
namespace {

// Parts of the allocator that no entry point calls directly.
constexpr const char* kOtherAllocatorRoots[] = {"__malloc_arena_thread_freeres", "__default_morecore",
                                                "__glibc_morecore"};
// These map memory for the C library itself, under the names of several releases.
constexpr const char* kInnerMappers[] = {
    "sbrk",          "pthread_create",     "allocate_stack",     "free_stacks",
    "__free_stacks", "__nptl_free_stacks", "__deallocate_stack", "__nptl_deallocate_stack"};
// The allocator is one object file, of about 25 KiB. Its functions have other names in each release.
constexpr uint64_t kAllocatorReach = 64 << 10;

std::vector<InnerCall> calls_leaving(const Memory& memory, uint64_t bias, AddressSpan function) {
  const std::string code = memory.read_bytes(bias + function.start, function.size());
  std::vector<InnerCall> calls;
  for (size_t at = 0; const auto instruction = decode_instruction(std::string_view(code).substr(at));) {
    at += instruction->length;
    const InnerCall call{.next = function.start + at, .target = function.start + at + instruction->distance};
    if (instruction->reaches_far && !function.contains(call.target)) {
      calls.push_back(call);
    }
  }
  return calls;
}

// The calls of the entry points, and of all that these call nearby.
std::vector<InnerCall> calls_of_allocator(const ModuleContents& contents, const Memory& memory, uint64_t bias) {
  const uint64_t centre = contents.function("malloc").start;
  std::set<uint64_t> visited;
  std::vector<InnerCall> calls;
  const auto visit = [&](AddressSpan function) {
    if (!visited.insert(function.start).second) return;
    std::ranges::copy(calls_leaving(memory, bias, function), std::back_inserter(calls));
  };
  for (const auto& entry : allocators::kStandardFunctions) visit(contents.function(entry.name));
  for (const auto& entry : allocators::kTuningFunctions) visit(contents.function(entry.name));
  for (const char* name : kOtherAllocatorRoots) visit(contents.function(name));
  // The list grows meanwhile.
  for (size_t followed = 0; followed != calls.size();) {
    const uint64_t target = calls[followed++].target;
    if (target - centre + kAllocatorReach >= 2 * kAllocatorReach) continue;
    for (const ElfFile::Symbol& callee : contents.functions_at(target)) visit({target, target + callee.size});
  }
  return calls;
}

}  // namespace

std::vector<InnerCall> find_inner_calls(const ModuleContents& contents, const Memory& memory, uint64_t bias,
                                        const std::set<uint64_t>& replaced, bool has_glibc_malloc) {
  std::vector<InnerCall> calls;
  if (has_glibc_malloc) calls = calls_of_allocator(contents, memory, bias);
  std::erase_if(calls, [&](const InnerCall& call) { return !replaced.contains(call.target); });
  for (const char* name : kInnerMappers) {
    std::ranges::copy_if(calls_leaving(memory, bias, contents.function(name)), std::back_inserter(calls),
                         [&](const InnerCall& call) {
                           return std::ranges::any_of(ring::kStaticMappingFunctions, [&](const char* mapper) {
                             return contents.function(mapper).start == call.target;
                           });
                         });
  }
  return calls;
}

}  // namespace mprofiler::tracer
