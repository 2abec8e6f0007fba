#pragma once

#include <absl/functional/function_ref.h>

namespace mprofiler::analyzer {

// A callback that is used only during the call that takes it.
template <class Signature>
using FunctionRef = absl::FunctionRef<Signature>;

}  // namespace mprofiler::analyzer
