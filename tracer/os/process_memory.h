// Another process's memory.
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
  // `id` is any live thread. On failure the result is false and errno says why. It stays tied to one program image:
  // after an exec or the end, every access fails.
  explicit ProcessMemory(pid_t id);
  // Reads whichever program the process runs at the time. It holds no descriptor, and so costs nothing to make.
  static ProcessMemory read_only(pid_t id) { return {id, Descriptor()}; }

  explicit operator bool() const { return static_cast<bool>(file_); }

  bool is_gone() const;

  bool read(uint64_t address, void* bytes, size_t size) const { return read_some(address, bytes, size) == size; }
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
  ProcessMemory(pid_t id, Descriptor file) : read_only_id_(id), file_(std::move(file)) {}

  size_t read_some(uint64_t address, void* bytes, size_t size) const;

  pid_t read_only_id_ = 0;
  Descriptor file_;
};

}  // namespace mprofiler::tracer
