// A glibc other than this machine's, for the replay worker to run on.
#pragma once

#include <string>

namespace mprofiler::analyzer::whatif {

struct GlibcFolder {
  std::string libraries;  // the folder that holds libc.so.6
  std::string loader;

  // `given` is that folder, libc itself, or the root folder of a system. Throws Error.
  static GlibcFolder find(const std::string& given);
};

}  // namespace mprofiler::analyzer::whatif
