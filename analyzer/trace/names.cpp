#include "analyzer/trace/names.h"

#include <fnmatch.h>

#include <algorithm>
#include <initializer_list>

#include "analyzer/trace/rust_names.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

using Words = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Words prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool contains_any(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != text.npos; });
}

bool is_one_of(std::string_view text, Words words) { return std::ranges::find(words, text) != words.end(); }

bool is_rust_library(std::string_view function, std::string_view file) {
  if (starts_with_any(function, {"__rust_", "__rdl_", "__rg_", "__rustc::"})) return true;
  if (file.ends_with(".rs")) {
    return file.starts_with("/rustc/") ||
           contains_any(file, {"library/alloc/src/", "library/core/src/", "library/std/src/", "/hashbrown"});
  }
  // A C++ program may have a namespace `core` of its own, but its names carry parameters.
  if (!file.empty() || function.ends_with(')') || function.ends_with(" const")) return false;
  return is_rust_library_path(function);
}

// In a static program, only the name tells the C library's functions from the program's.
bool is_c_library_function(std::string_view name) {
  return starts_with_any(name, {"_IO_", "__libc_", "_dl_", "__GI_", "__cxa_", "_nl_"}) ||
         is_one_of(name, {"_start", "strdup", "__strdup", "strndup", "__strndup", "asprintf", "vasprintf",
                          "__vasprintf_internal", "getline", "getdelim", "fopen", "__fopen_internal", "pthread_create",
                          "thrd_create", "mmap", "mmap64", "shmat"});
}

}  // namespace

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string short_function_name(std::string_view demangled) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  constexpr std::string_view kOperator = "operator";
  // Placeholders, and the names that stand in for the stacks of a reading's blocks.
  if (demangled.starts_with('[') || demangled.starts_with("blocks of ") || demangled.starts_with("arena ")) {
    return std::string(demangled);
  }
  if (demangled.starts_with('<')) return short_rust_path(demangled);

  std::string name;
  int depth = 0;
  for (size_t at = 0; at < demangled.size(); ++at) {
    const std::string_view rest = demangled.substr(at);
    const char letter = rest[0];
    if (rest.starts_with(kAnonymous)) {
      at += kAnonymous.size() - 1;
    } else if (depth == 0 && rest.starts_with(kOperator) && (name.empty() || name.ends_with(':'))) {
      // The symbol after it may be a bracket that never closes.
      const size_t parameters = rest.find('(', kOperator.size() + 1);
      const std::string_view symbol = rest.substr(0, parameters);
      name += trim(symbol.substr(0, symbol.find('<', kOperator.size() + 2)));
      at += symbol.size() - 1;
    } else if (depth > 0 && rest.starts_with("->")) {
      ++at;
    } else if (letter == '<' || letter == '(' || letter == '[') {
      ++depth;
    } else if (letter == '>' || letter == ')' || letter == ']') {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0 && letter == ' ') {
      // What came before a space was the return type, unless a qualifier follows.
      const std::string_view word = rest.substr(1, rest.find_first_of(" :[", 1) - 1);
      if (is_one_of(word, {"const", "volatile", "&", "&&", ""})) {
        at += word.size();
      } else {
        name.clear();
      }
    } else if (depth == 0 && !(letter == ':' && name.ends_with("::"))) {
      name += letter;
    }
  }
  // In Rust, "::" also comes before generic arguments.
  if (name.ends_with("::")) name.resize(name.size() - 2);
  return name.empty() ? std::string(demangled) : name;
}

std::string lasting_function_name(const std::string& demangled) {
  std::string name = short_function_name(demangled);
  for (const char* clone : {".isra.", ".part.", ".constprop.", ".cold", ".lto_priv.", ".llvm.", ".__uniq."}) {
    name.resize(std::min(name.size(), name.find(clone)));
  }
  constexpr size_t kRustHash = 19;
  const size_t hash = name.size() - kRustHash;
  if (name.size() > kRustHash && name.compare(hash, 3, "::h") == 0 &&
      name.find_first_not_of("0123456789abcdef", hash + 3) == std::string::npos) {
    name.resize(hash);
  }
  return name;
}

bool is_allocator_function(std::string_view demangled) {
  if (starts_with_any(demangled, {"operator new(", "operator new[](", "tcmalloc::", "mprofiler_pool_alloc"}))
    return true;
  for (const std::string_view prefix : {"__GI_", "__libc_", "_rjem_", "je_", "tc_", "mi_"}) {
    if (demangled.starts_with(prefix)) demangled.remove_prefix(prefix.size());
  }
  return is_one_of(demangled,
                   {"malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc",
                    "valloc", "pvalloc", "mallocx", "rallocx", "operator new", "operator new[]", "operator new []"});
}

bool is_standard_library(std::string_view function, std::string_view file, std::string_view module) {
  if (starts_with_any(base_name(module), {"libc.so", "libc-2.", "ld-linux", "ld-2.", "libm.so", "libpthread", "libdl.",
                                          "libstdc++", "libc++", "libgcc_s", "libstd-", "libmprofiler_preload"})) {
    return true;
  }
  if (is_rust_library(function, file)) return true;
  if (contains_any(file, {"/include/c++/", "/libstdc++-v3/"})) return true;
  // Inline functions such as std::mutex's __gthread_mutex_lock, and those of _FORTIFY_SOURCE.
  if (contains_any(file, {"/usr/include/"}) && contains_any(file, {"/bits/"})) return true;
  if (base_name(file) == "mprofiler.h") return true;
  const std::string name = short_function_name(function);
  return starts_with_any(name, {"std::", "__gnu_cxx::", "__cxxabiv1::"}) || is_c_library_function(name);
}

bool function_matches(const std::string& pattern, const std::string& demangled) {
  const auto matches = [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return matches(demangled) || matches(short_function_name(demangled));
}

}  // namespace mprofiler::analyzer
