#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mprofiler::tracer {

// The memory of another process, or of one that has left a core file.
class Memory {
 public:
  // Returns how many bytes, from the first on, could be read.
  virtual size_t read_some(uint64_t address, void* bytes, size_t size) const = 0;

  bool read(uint64_t address, void* bytes, size_t size) const { return read_some(address, bytes, size) == size; }
  template <class T>
  std::optional<T> read(uint64_t address) const {
    T value;
    return read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
  }
  // Shorter than `size` where the mapping ends.
  std::string read_bytes(uint64_t address, size_t size) const {
    std::string bytes(size, '\0');
    bytes.resize(read_some(address, bytes.data(), size));
    return bytes;
  }
  // Up to the first zero byte.
  std::string read_text(uint64_t address, size_t most) const {
    const std::string bytes = read_bytes(address, most);
    return bytes.substr(0, bytes.find('\0'));
  }

 protected:
  ~Memory() = default;
};

}  // namespace mprofiler::tracer
