// The function that the tracer calls in a running process, once the shim is loaded there:
//
//     AttachResult mprofiler_attach(const char* rendezvous, uint32_t protocol_version)
//
// A shim is never unloaded, so a later release may meet it. This must therefore never change.
#pragma once

#include <cstdint>

namespace mprofiler::ring {

constexpr const char* kShimFileName = "libmprofiler_preload.so";
constexpr char kAttachFunction[] = "mprofiler_attach";

enum class AttachResult : uint32_t { attached, other_release, already_recorded, no_connection };

}  // namespace mprofiler::ring
