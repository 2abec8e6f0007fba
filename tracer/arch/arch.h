// All that the tracer needs to know about the CPU. Each CPU has a folder with these headers, and no other file includes
// them by their path. The x86_64 folder explains the names that all of them have, and common/ declares what each
// implements in its own way.
#pragma once

#include "tracer/arch/common/system_calls.h"

#if defined(__bpf__)
#include "tracer/arch/x86_64/bpf_registers.h"
#elif defined(__x86_64__)
#include "tracer/arch/x86_64/call_stub.h"
#include "tracer/arch/x86_64/code.h"
#include "tracer/arch/x86_64/core_layout.h"
#include "tracer/arch/x86_64/dwarf_registers.h"
#include "tracer/arch/x86_64/registers.h"
#include "tracer/arch/x86_64/relocation.h"
#include "tracer/arch/x86_64/thread_descriptor.h"
#else
#include "tracer/arch/aarch64/call_stub.h"
#include "tracer/arch/aarch64/code.h"
#include "tracer/arch/aarch64/core_layout.h"
#include "tracer/arch/aarch64/dwarf_registers.h"
#include "tracer/arch/aarch64/registers.h"
#include "tracer/arch/aarch64/relocation.h"
#include "tracer/arch/aarch64/thread_descriptor.h"
#endif
