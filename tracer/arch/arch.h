// All that the tracer needs to know about the CPU. Each CPU has a folder with these headers, and no other file includes
// them by their path.
#pragma once

#include "tracer/arch/x86_64/system_calls.h"

#ifdef __bpf__
#include "tracer/arch/x86_64/bpf_registers.h"
#else
#include "tracer/arch/x86_64/call_stub.h"
#include "tracer/arch/x86_64/core_layout.h"
#include "tracer/arch/x86_64/dwarf_registers.h"
#include "tracer/arch/x86_64/instruction.h"
#include "tracer/arch/x86_64/registers.h"
#include "tracer/arch/x86_64/relocation.h"
#include "tracer/arch/x86_64/thread_descriptor.h"
#include "tracer/arch/x86_64/trampoline.h"
#endif
