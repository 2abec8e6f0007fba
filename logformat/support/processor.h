// What the parts must agree on about the processor that they are built for. The shim includes this file, so it uses
// nothing that needs a library.
#pragma once

#include <elf.h>
#include <linux/audit.h>

#include <cstdint>

namespace mprofiler {

// Every page is a multiple of this, so it also serves as a unit wherever the true size does not matter.
constexpr uint64_t kSmallestPage = 4096;

#if defined(__x86_64__)
#define MPROFILER_PROCESSOR "x86-64"
constexpr uint16_t kElfMachine = EM_X86_64;
constexpr uint32_t kSeccompArchitecture = AUDIT_ARCH_X86_64;
constexpr uint64_t kLargestPageOfProcessor = kSmallestPage;
// Linux gives out higher addresses only to a program that asks for them.
constexpr uint64_t kUserSpaceEnd = uint64_t{1} << 47;
#elif defined(__aarch64__)
#define MPROFILER_PROCESSOR "AArch64"
constexpr uint16_t kElfMachine = EM_AARCH64;
constexpr uint32_t kSeccompArchitecture = AUDIT_ARCH_AARCH64;
constexpr uint64_t kLargestPageOfProcessor = 64 << 10;
constexpr uint64_t kUserSpaceEnd = uint64_t{1} << 48;
#else
#error "mprofiler has not been ported to this processor"
#endif

}  // namespace mprofiler
