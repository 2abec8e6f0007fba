#include "tracer/inspect/jemalloc/version.h"

#include <algorithm>

namespace mprofiler::tracer::jemalloc {
namespace {

constexpr std::string_view kUnderstood = "5.3.0";
constexpr size_t kLongestVersion = 80;

// jemalloc writes its version as 5.3.0-0-gHASH, with all 40 digits of the hash. Redis's copy has the hash 0.
// `mark` is the place of "-g". Returns what stands before it, or nothing if this is some other text.
std::string_view version_before(std::string_view text, size_t mark) {
  const std::string_view rest = text.substr(mark + 2, kLongestVersion);
  const std::string_view hash = rest.substr(0, rest.find('\0'));
  if (hash.size() == rest.size()) return {};
  const bool is_whole_hash = hash.size() == 40 && hash.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  if (!is_whole_hash && hash != "0" && !hash.starts_with("000000missing_version")) return {};

  std::string_view version = text.substr(0, mark).substr(mark - std::min(mark, kLongestVersion));
  version.remove_prefix(version.find_last_not_of("0123456789.-") + 1);
  if (std::ranges::count(version, '.') != 2 || std::ranges::count(version, '-') != 1) return {};
  if (version.ends_with("-0")) version.remove_suffix(2);
  return version;
}

}  // namespace

std::string_view find_version(std::string_view constants) {
  // Another part of a program may write its version in the same way, so the search goes on after an unknown one.
  std::string_view other;
  for (size_t mark = constants.find("-g"); mark != std::string_view::npos; mark = constants.find("-g", mark + 1)) {
    const std::string_view version = version_before(constants, mark);
    if (version.starts_with(kUnderstood)) return version;
    if (other.empty()) other = version;
  }
  return other;
}

bool may_be_understood(std::string_view version) {
  return version.empty() || version == "0.0.0" || version.substr(0, version.find('-')) == kUnderstood;
}

}  // namespace mprofiler::tracer::jemalloc
