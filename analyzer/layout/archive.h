// Writes and reads the analyzer's own state as a stream of compressed, checksummed pieces, in bounded memory. The
// bytes are those of this build's structures, so only the same build may read them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <future>

#include "analyzer/layout/block_map.h"
#include "analyzer/layout/range_set.h"
#include "logformat/support/file.h"

namespace mprofiler::analyzer {

// One function, `serialize(archive)`, lists the members of a class for both directions. Failures throw Error; so does
// reading bytes that were not written at this offset with this key.
class Archive {
 public:
  enum class Mode { write, read };

  // `key` goes into every checksum. Writing appends at the descriptor's own offset.
  Archive(Mode mode, const Descriptor& file, uint32_t key, uint64_t offset = 0)
      : is_reading_(mode == Mode::read), file_(&file), key_(key), offset_(offset) {}

  // Writing changes no value, so those may be const.
  template <class... Values>
  void operator()(Values&&... values) {
    (pass(const_cast<std::remove_cvref_t<Values>&>(values)), ...);
  }
  // Ends a written piece. Another thread compresses and writes it, and a later call reports a failure.
  void write_behind();
  // Also waits for that, and returns the offset of the next piece.
  uint64_t flush();

 private:
  void write_piece(const std::string& raw);
  void read_piece();
  void pass_bytes(void* bytes, size_t size);
  void pass(BlockMap& blocks);
  void pass(RangeSet& set);
  template <class T>
  void pass(CopyOnWrite<T>& shared) {
    (*this)(is_reading_ ? shared.write() : *shared);
  }
  template <class T>
  void pass(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      pass_bytes(&value, sizeof value);
    } else if constexpr (requires { typename T::mapped_type; }) {
      std::vector<std::pair<typename T::key_type, typename T::mapped_type>> entries(value.begin(), value.end());
      entries.resize(pass_count(entries.size()));
      for (auto& [key, mapped] : entries) (*this)(key, mapped);
      if (is_reading_) value = T(entries.begin(), entries.end());
    } else if constexpr (requires { value.begin(); }) {
      value.resize(pass_count(value.size()));
      for (auto& item : value) pass(item);
    } else {
      value.serialize(*this);
    }
  }
  uint64_t pass_count(uint64_t count) {
    pass(count);
    return count;
  }

  bool is_reading_;
  const Descriptor* file_;
  uint32_t key_;
  uint64_t offset_;
  std::string buffer_;
  size_t used_ = 0;  // of the buffer, when reading
  std::vector<std::string> full_pieces_;
  std::future<void> writing_;  // has offset_ to itself while it is valid
};

}  // namespace mprofiler::analyzer
