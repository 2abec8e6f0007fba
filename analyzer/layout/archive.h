// Writes and reads the analyzer's own state as a stream of compressed, checksummed pieces, in bounded memory. The
// bytes are those of this build's structures, so only the same build may read them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "analyzer/layout/block_map.h"
#include "analyzer/layout/range_set.h"
#include "logformat/support/file.h"

namespace mprofiler::analyzer {

// Appends at the descriptor's offset. Throws Error.
class ArchiveWriter {
 public:
  // `key` goes into every checksum.
  ArchiveWriter(const Descriptor& file, uint32_t key) : file_(&file), key_(key) {}

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }
  // Ends a piece, and returns the offset of the next.
  uint64_t flush();

 private:
  void put_bytes(const void* bytes, size_t size);
  void put(const BlockMap& blocks);
  void put(const RangeSet& set) { put(set.runs()); }
  template <class T>
  void put(const CopyOnWrite<T>& shared) {
    put(*shared);
  }
  template <class Key, class Value>
  void put(const std::pair<const Key, Value>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      put_bytes(&value, sizeof value);
    } else if constexpr (requires { value.begin(); }) {
      put(uint64_t{value.size()});
      for (const auto& item : value) put(item);
    } else {
      const_cast<T&>(value).serialize(*this);
    }
  }

  const Descriptor* file_;
  uint32_t key_;
  uint64_t offset_ = 0;
  std::string buffer_;
};

// Throws Error if the bytes are not those that were written at this offset with this key.
class ArchiveReader {
 public:
  ArchiveReader(const Descriptor& file, uint32_t key, uint64_t offset) : file_(&file), key_(key), offset_(offset) {}

  // Containers must be empty or hold what is to be replaced.
  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

 private:
  void get_bytes(void* bytes, size_t size);
  void get(BlockMap& blocks);
  void get(RangeSet& set);
  template <class T>
  void get(CopyOnWrite<T>& shared) {
    get(shared.write());
  }
  template <class T>
  T take() {
    T value{};
    get(value);
    return value;
  }
  template <class T>
  void get(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      get_bytes(&value, sizeof value);
    } else if constexpr (requires { value.begin(); }) {
      value.clear();
      for (auto left = take<uint64_t>(); left > 0; --left) {
        if constexpr (requires { typename T::mapped_type; }) {
          get(value[take<typename T::key_type>()]);
        } else {
          get(value.emplace_back());
        }
      }
    } else {
      value.serialize(*this);
    }
  }

  const Descriptor* file_;
  uint32_t key_;
  uint64_t offset_;
  std::string buffer_;
  size_t used_ = 0;
};

}  // namespace mprofiler::analyzer
