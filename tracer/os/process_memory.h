// Another process's memory.
#pragma once

#include <sys/types.h>

#include <string_view>

#include "logformat/support/file.h"
#include "tracer/os/memory.h"

namespace mprofiler::tracer {

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class ProcessMemory final : public Memory {
 public:
  // `id` is any live thread. On failure the result is false and errno says why. It stays tied to one program image:
  // after an exec or the end, every access fails.
  explicit ProcessMemory(pid_t id);
  // Reads whichever program the process runs at the time. It holds no descriptor, and so costs nothing to make.
  static ProcessMemory read_only(pid_t id) { return {id, Descriptor()}; }

  explicit operator bool() const { return static_cast<bool>(file_); }

  bool is_gone() const;

  size_t read_some(uint64_t address, void* bytes, size_t size) const override;

  // Also to code and other pages that the process itself cannot write.
  bool write(uint64_t address, std::string_view bytes) const;

 private:
  ProcessMemory(pid_t id, Descriptor file) : read_only_id_(id), file_(std::move(file)) {}

  pid_t read_only_id_ = 0;
  Descriptor file_;
};

}  // namespace mprofiler::tracer
