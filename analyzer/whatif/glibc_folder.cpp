#include "analyzer/whatif/glibc_folder.h"

#include <fmt/core.h>
#include <gnu/lib-names.h>
#include <sys/utsname.h>

#include <filesystem>

#include "logformat/support/error.h"

namespace mprofiler::analyzer::whatif {

GlibcFolder GlibcFolder::find(const std::string& given) {
  using namespace std::string_literals;
  namespace fs = std::filesystem;
  // Links are not resolved, since /proc/PID/root leads into a container only as it stands.
  std::error_code failure;
  fs::path root = fs::absolute(given, failure);
  if (fs::is_regular_file(root, failure)) root = root.parent_path();
  if (!fs::is_directory(root, failure)) throw Error(fmt::format("'{}' is not a folder that can be read", given));
  if (root.string().find_first_of(":;") != std::string::npos) {
    throw Error(fmt::format("the loader cannot take a path with a colon or a semicolon, such as '{}'", root.string()));
  }
  utsname system{};
  uname(&system);
  const std::string debian = fmt::format("lib/{}-linux-gnu", static_cast<const char*>(system.machine));
  for (const std::string& place : {"."s, "usr/" + debian, debian, "usr/lib64"s, "lib64"s, "usr/lib"s, "lib"s}) {
    const fs::path folder = root / place;
    if (!fs::exists(folder / LIBC_SO, failure)) continue;
    // Without its own, the loader would take this machine's, which does not fit.
    for (const char* needed : {LD_SO, LIBPTHREAD_SO, LIBDL_SO}) {
      if (fs::exists(folder / needed, failure)) continue;
      throw Error(fmt::format("{} has {}, but lacks {} of the same glibc", folder.lexically_normal().string(), LIBC_SO,
                              needed));
    }
    return {.libraries = folder, .loader = folder / LD_SO};
  }
  throw Error(fmt::format("there is no {} in '{}', or in its folders for libraries", LIBC_SO, given));
}

}  // namespace mprofiler::analyzer::whatif
