#include "analyzer/trace/rust_names.h"

#include <algorithm>
#include <cctype>
#include <optional>

namespace mprofiler::analyzer {
namespace {

bool is_identifier_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || letter == '_' || byte >= 0x80;
}

// Just past the '>' that closes the '<' at `open`. A name that was cut may have none.
size_t end_of_brackets(std::string_view path, size_t open) {
  size_t depth = 0;
  for (size_t at = open; at < path.size(); ++at) {
    if (path[at] == '<') ++depth;
    if (path[at] == '>' && path[at - 1] != '-' && --depth == 0) return at + 1;
  }
  return path.size();
}

// <TYPE as TRAIT>REST, or <TYPE>REST.
struct QualifiedPath {
  std::string_view type, trait, rest;
};

std::optional<QualifiedPath> split_qualified(std::string_view path) {
  constexpr std::string_view kAs = " as ";
  if (!path.starts_with('<')) return std::nullopt;
  const size_t end = end_of_brackets(path, 0);
  const std::string_view inside = path.substr(1, end - 2), rest = path.substr(end);
  if (!rest.starts_with("::")) return std::nullopt;
  for (size_t at = 0; at < inside.size(); at = inside[at] == '<' ? end_of_brackets(inside, at) : at + 1) {
    if (inside.substr(at).starts_with(kAs)) return {{inside.substr(0, at), inside.substr(at + kAs.size()), rest}};
  }
  return {{inside, "", rest}};
}

std::string without_generic_arguments(std::string_view path) {
  std::string plain;
  for (size_t at = 0; at < path.size();) {
    const bool follows_separator = plain.ends_with("::");
    if (path[at] == '<' && !plain.empty() && (follows_separator || is_identifier_letter(plain.back()))) {
      if (follows_separator) plain.resize(plain.size() - 2);
      at = end_of_brackets(path, at);
    } else {
      plain += path[at++];
    }
  }
  return plain;
}

bool is_in_library_crate(std::string_view path) {
  return path.starts_with("alloc::") || path.starts_with("core::") || path.starts_with("std::") ||
         path.starts_with("hashbrown::");
}

// A library type, or one that belongs to no crate: a number, slice, tuple, pointer or generic parameter.
bool is_library_type(std::string_view type) {
  type.remove_prefix(std::min(type.find_first_not_of("<&"), type.size()));
  for (const std::string_view keyword : {"mut ", "dyn "}) {
    if (type.starts_with(keyword)) type.remove_prefix(keyword.size());
  }
  const size_t first_word = std::ranges::find_if_not(type, is_identifier_letter) - type.begin();
  return !type.substr(first_word).starts_with("::") || is_in_library_crate(type);
}

// The crate alloc implements these for every type at once, and v0 symbols then name the program's own type.
bool is_implemented_for_all_types(std::string_view trait) {
  return (trait.starts_with("alloc::") && !trait.starts_with("alloc::task::")) || trait.starts_with("<[_]>::");
}

}  // namespace

bool has_rust_brackets(std::string_view function) {
  const size_t bracket = function.find_first_of("<(");
  return bracket != function.npos && function[bracket] == '<' &&
         (bracket == 0 || function.substr(0, bracket).ends_with("::"));
}

std::string short_rust_path(std::string_view path) {
  std::string plain = without_generic_arguments(path);
  const auto parts = split_qualified(plain);
  const bool is_named_type = parts && parts->trait.empty() && std::ranges::all_of(parts->type, [](char letter) {
                               return is_identifier_letter(letter) || letter == ':';
                             });
  return is_named_type ? std::string(parts->type).append(parts->rest) : plain;
}

bool is_rust_library_path(std::string_view path) {
  const auto parts = split_qualified(path);
  if (!parts) return is_in_library_crate(path.substr(path.starts_with('<') ? 1 : 0));
  if (parts->trait.empty()) return is_library_type(parts->type);
  return is_implemented_for_all_types(parts->trait) ||
         (is_in_library_crate(parts->trait) && is_library_type(parts->type));
}

}  // namespace mprofiler::analyzer
