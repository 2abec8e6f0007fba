// Rust's paths. Its older symbols give "shop::Cart<T>::fill" where its v0 symbols give "<shop::Cart<u8>>::fill::<u32>".
// A trait's method is "<shop::Cart<u8> as core::clone::Clone>::clone" in both.
#pragma once

#include <string>
#include <string_view>

namespace mprofiler::analyzer {

// Whether it has angle brackets where C++ has none: at its start, or after "::".
bool has_rust_brackets(std::string_view function);

// For a path that starts with '<'. Drops generic arguments, and the brackets around a named type without a trait.
std::string short_rust_path(std::string_view path);

// Judges by the name alone.
bool is_rust_library_path(std::string_view path);

}  // namespace mprofiler::analyzer
