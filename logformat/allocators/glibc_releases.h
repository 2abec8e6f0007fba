// The releases of glibc whose malloc has been compared with our reader and our model.
#pragma once

#include <charconv>
#include <string_view>

namespace mprofiler::allocators {

constexpr int kOldestGlibcMinor = 28, kNewestGlibcMinor = 43;

// 36 for "2.36", and 0 if the text is no release. A development version, such as "2.36.9000", counts as the next one.
inline int glibc_minor(std::string_view version) {
  int minor = 0;
  if (version.starts_with("2.")) std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  return minor > 0 && minor < 1000 ? minor + (version.ends_with(".9000") ? 1 : 0) : 0;
}

// A static program may not say which release it has. It is then taken for a known one.
inline bool is_known_glibc(std::string_view version) {
  const int minor = glibc_minor(version);
  return version.empty() || (minor >= kOldestGlibcMinor && minor <= kNewestGlibcMinor);
}

}  // namespace mprofiler::allocators
