#include "tracer/sources/rings/type_samples.h"

#include "logformat/log/runtime_records.h"
#include "tracer/inspect/interface/memory_cache.h"
#include "tracer/python/objects/object_types.h"

namespace mprofiler::tracer {

void TypeSamples::choose(const logformat::Event& event) {
  if (!memory_ || event.stack == logformat::StackId::none) return;
  chosen_[event.address] = {.stack = event.stack, .size = event.size};
  may_be_chosen_.set(slot_of(event.address));
}

void TypeSamples::after_round() {
  if (chosen_.empty()) return;
  const MemoryCache memory(memory_, 1, 64);
  ObjectTypes types(memory);
  may_be_chosen_.reset();
  for (auto entry = chosen_.begin(); entry != chosen_.end();) {
    auto& [address, object] = *entry;
    std::array<uint64_t, ObjectTypes::kHeadWords> words{};
    const std::span head = std::span(words).first(std::min(words.size(), object.size / sizeof(uint64_t)));
    if (object.type) recording_.log().add(logformat::ObjectType{.stack = object.stack, .name = *object.type});
    if (object.type || !memory.read(address, head.data(), head.size_bytes())) {
      chosen_.erase(entry++);
      continue;
    }
    const uint32_t type = types.type_of(head);
    object.type = types.names()[type];
    may_be_chosen_.set(slot_of(address));
    ++entry;
  }
}

}  // namespace mprofiler::tracer
