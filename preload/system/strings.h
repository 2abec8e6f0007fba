// The program or a sanitizer may have replaced the C library's string functions with ones that allocate.
#pragma once

#include <cstddef>

namespace mprofiler::preload {

// What follows `prefix` in `text`, or null if `text` does not start with it.
template <class Char>
Char* after_prefix(Char* text, const char* prefix) {
  for (; *prefix != 0; ++prefix, ++text) {
    if (*text != *prefix) return nullptr;
  }
  return text;
}

inline bool are_equal(const char* left, const char* right) {
  const char* rest = after_prefix(left, right);
  return rest != nullptr && *rest == 0;
}

inline size_t length_of(const char* text, size_t limit = ~size_t{0}) {
  size_t length = 0;
  while (length < limit && text[length] != 0) ++length;
  return length;
}

// For a digit or a lower-case letter.
inline unsigned hex_digit_value(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

// Cuts `text` to fit `capacity` with its terminator, and returns the terminator's place.
inline char* copy_text(char* target, size_t capacity, const char* text) {
  for (; capacity > 1 && *text != 0; --capacity) *target++ = *text++;
  *target = 0;
  return target;
}

}  // namespace mprofiler::preload
