#include "preload/hooks/memory_locking.h"

#include <cerrno>

#include "preload/hooks/intercept.h"
#include "preload/hooks/lifecycle.h"
#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

// The lowest of the shim's mappings that ends after `address`. It is empty and starts at the top if there is none.
AddressRange next_shim_mapping(uintptr_t address) {
  AddressRange next{.start = UINTPTR_MAX};
  const auto consider = [&](AddressRange range) {
    if (range.size != 0 && range.end() > address && range.start < next.start) next = range;
  };
  consider({program.shim.start, page_end(program.shim.size)});
  consider(inherited.shell_environment);
  if (inherited.session != nullptr) consider({address_of(inherited.session), page_end(sizeof(ring::SessionPage))});
  if (process.header != nullptr) consider({address_of(process.header.load()), sizeof(ring::ProcessHeader)});
  consider(thread_directory_mapping());
  consider(mapping_of(process.code_deaths, kCodeDeathCounters * sizeof(uint16_t)));
  for (uint32_t slot = 0; const Thread* thread = thread_in_slot(slot); ++slot) {
    consider(mapping_of(thread, sizeof(Thread)));
    consider(thread->ring.mapping());
    consider(thread->stacks.mapping());
  }
  return next;
}

// Calls `visit` with the parts of a mapping that are not the shim's. The kernel joins neighbours that are alike.
template <class Visit>
void visit_program_parts(uintptr_t start, uintptr_t end, const Visit& visit) {
  while (start < end) {
    const AddressRange own = next_shim_mapping(start);
    if (own.start > start) visit(AddressRange{start, (own.start < end ? own.start : end) - start});
    start = own.end();
  }
}

// False if /proc cannot be read.
template <class Visit>
bool visit_program_mappings(const Visit& visit) {
  if (is_forbidden(kCloseCall)) return false;
  const OpenFile maps(system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC));
  // Each line starts with "START-END ".
  uintptr_t bounds[2] = {};
  unsigned field = 0;
  char text[512];
  long count = 0;
  while ((count = system_call(SYS_read, maps.get(), text, sizeof text)) > 0) {
    for (const char letter : std::span(text, count)) {
      if (letter == '\n') {
        if (bounds[0] < kUserSpaceEnd) visit_program_parts(bounds[0], bounds[1], visit);
        bounds[0] = bounds[1] = field = 0;
      } else if (letter == '-' || letter == ' ') {
        ++field;
      } else if (field < 2) {
        bounds[field] = bounds[field] * 16 + hex_digit_value(letter);
      }
    }
  }
  return count == 0;
}

void unlock_shim_mappings() {
  for (AddressRange own = next_shim_mapping(0); own.size != 0; own = next_shim_mapping(own.end())) {
    system_call(SYS_munlock, own.start, own.size);
  }
}

bool program_fits_limit() {
  rlimit limit{};
  uintptr_t bytes = 0;
  return system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, 0, &limit) == 0 &&
         visit_program_mappings([&](AddressRange range) { bytes += range.size; }) && bytes <= limit.rlim_cur;
}

bool lock_each_mapping(int flags) {
  const long call = (flags & MCL_ONFAULT) != 0 ? SYS_mlock2 : SYS_mlock;
  const int call_flags = (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0;
  // An empty range shows whether the call is allowed, before anything has changed.
  if (system_call(call, 0, 0, call_flags) != 0) return false;
  // Only this ends an earlier MCL_FUTURE.
  if (locks_future_mappings && (flags & MCL_FUTURE) == 0) system_call(SYS_munlockall);
  if ((flags & MCL_FUTURE) != 0 && system_call(SYS_mlockall, flags & ~MCL_CURRENT) != 0) return false;
  // Like mlockall, this passes over mappings whose pages cannot be brought in, such as guard pages.
  return visit_program_mappings([=](AddressRange range) { system_call(call, range.start, range.size, call_flags); });
}

}  // namespace

int lock_program_memory(int flags, bool has_succeeded) {
  if (!has_succeeded && (errno != ENOMEM || !program_fits_limit() || !lock_each_mapping(flags))) return -1;
  locks_future_mappings = (flags & MCL_FUTURE) != 0;
  unlock_shim_mappings();
  return 0;
}

extern "C" MPROFILER_EXPORT int mlockall(int flags) noexcept {
  // A forked child maps its memory now, while that does not count towards the limit.
  join_recording();
  return lock_program_memory(flags, program.real.mlockall(flags) == 0);
}

}  // namespace mprofiler::preload
