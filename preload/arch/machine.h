// The one way to code that depends on the processor. Each processor's folder defines the same names.
#pragma once

#if defined(__x86_64__)
#include "preload/arch/x86_64/detour_entry.h"
#include "preload/arch/x86_64/frames.h"
#include "preload/arch/x86_64/machine.h"
#elif defined(__aarch64__)
#include "preload/arch/aarch64/detour_entry.h"
#include "preload/arch/aarch64/frames.h"
#include "preload/arch/aarch64/machine.h"
#endif
