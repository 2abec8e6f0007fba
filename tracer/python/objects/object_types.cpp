#include "tracer/python/objects/object_types.h"

#include "logformat/python/release.h"
#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kCollectedFlag = 1 << 14, kReadyFlag = 1 << 12, kMakesTypesFlag = uint64_t{1} << 31;

// From 3.14 the upper half has flags, and an immortal object has a count of 2^31 or more.
bool is_reference_count(uint64_t word) { return static_cast<uint32_t>(word) != 0 && (word >> 32 & 0xffff) == 0; }

}  // namespace

// A type is an instance of a type that makes types, and that one's type makes types too.
ObjectTypes::Type ObjectTypes::read_type(uint64_t address) {
  constexpr size_t kLongestName = 120;
  const auto word = [&](uint64_t at) { return memory_->read<uint64_t>(at).value_or(0); };
  const auto makes_types = [&](uint64_t type) {
    const uint64_t flags = word(type + python::kTypeFlags);
    return flags >> 32 == 0 && (flags & kMakesTypesFlag) != 0 && (flags & kReadyFlag) != 0;
  };
  const uint64_t flags = word(address + python::kTypeFlags);
  if (flags >> 32 != 0 || (flags & kReadyFlag) == 0) return {};
  const uint64_t metatype = word(address + python::kObjectType);
  if (!makes_types(metatype) || !makes_types(word(metatype + python::kObjectType))) return {};
  const std::string name = memory_->read_text(word(address + python::kTypeName), kLongestName);
  if (name.empty()) return {};
  const auto [entry, is_new] = indexes_.try_emplace(name, names_.size());
  if (is_new) names_.push_back(name);
  return {.index = entry->second, .is_collected = (flags & kCollectedFlag) != 0};
}

ObjectTypes::Type ObjectTypes::type_at(uint64_t address) {
  // Data that only looks like an object costs a read each time, so there is a limit to how much of it is followed.
  constexpr size_t kMostCandidates = 1 << 17;
  if (address % sizeof address != 0 || address < kSmallestPage || address >= kUserSpaceEnd) return {};
  if (const auto known = types_.find(address); known != types_.end()) return known->second;
  return types_.size() < kMostCandidates ? types_[address] = read_type(address) : Type();
}

uint32_t ObjectTypes::type_of(std::span<const uint64_t> head) {
  for (size_t start = 0; start + 2 <= head.size(); start += 2) {
    if (!is_reference_count(head[start])) continue;
    const Type type = type_at(head[start + 1]);
    if (type.index != kNoObject && type.is_collected == (start != 0)) return type.index;
  }
  return kNoObject;
}

}  // namespace mprofiler::tracer
