#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace mprofiler::tracer {

constexpr size_t kDirectCallBytes = 5;

// `code` holds the bytes before `return_address`.
inline std::optional<uint64_t> target_of_direct_call(std::string_view code, uint64_t return_address) {
  if (code.size() != kDirectCallBytes || code[0] != '\xe8') return std::nullopt;
  int32_t distance = 0;
  std::memcpy(&distance, code.data() + 1, sizeof distance);
  return return_address + distance;
}

}  // namespace mprofiler::tracer
