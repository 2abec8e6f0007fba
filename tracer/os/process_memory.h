// Another process's memory. It stays tied to one program image: after an exec or the end, every access fails.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class ProcessMemory {
 public:
  // `id` is any live thread. On failure the result is false and errno says why.
  explicit ProcessMemory(pid_t id);

  explicit operator bool() const { return static_cast<bool>(file_); }

  bool is_gone() const;

  bool read(uint64_t address, void* bytes, size_t size) const { return read_at(file_, address, bytes, size); }
  template <class T>
  std::optional<T> read(uint64_t address) const {
    T value;
    return read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
  }
  // Shorter than `size` where the mapping ends.
  std::string read_bytes(uint64_t address, size_t size) const;
  // Up to the first zero byte.
  std::string read_text(uint64_t address, size_t most) const;

  // Also to code and other pages that the process itself cannot write.
  bool write(uint64_t address, std::string_view bytes) const;

 private:
  Descriptor file_;
};

}  // namespace mprofiler::tracer
