// The shim's side of logformat/ring/static_program.h. It builds the list of modules that a loader would have made, so
// that the rest of the shim need not know the difference.
#include <sys/auxv.h>

#include "logformat/ring/static_program.h"
#include "preload/elf/libc_features.h"
#include "preload/elf/module_index.h"
#include "preload/hooks/intercept.h"
#include "preload/hooks/lifecycle.h"
#include "preload/system/strings.h"
#include "preload/unwind/unwind_row.h"

extern "C" {
MPROFILER_EXPORT mprofiler::ring::StaticProgram mprofiler_static_program;
MPROFILER_EXPORT r_debug mprofiler_static__r_debug;
}

namespace mprofiler::preload {
namespace {

constexpr ring::StaticProgram& described = mprofiler_static_program;

std::span<ring::StaticSymbol> static_symbols() { return {described.symbols, described.symbol_count}; }

// Null if the program has no such symbol.
template <class T>
T* static_symbol(const char* name) {
  for (const ring::StaticSymbol& symbol : static_symbols()) {
    if (are_equal(symbol.name, name)) return reinterpret_cast<T*>(symbol.address);
  }
  return nullptr;
}

// A module that stands for the C library, and exports the program's symbols. To the tracer it is the shim once more,
// since its dynamic section lies in the shim's file.
link_map describe_c_library() {
  static Elf64_Sym symbols[1 + ring::StaticProgram::kMostSymbols];
  static uint32_t hash_table[2];
  static constinit Elf64_Dyn dynamic[] = {{DT_SYMTAB, {}}, {DT_STRTAB, {}}, {DT_HASH, {}}, {DT_NULL, {}}};
  uint32_t count = 1;
  for (const ring::StaticSymbol& symbol : static_symbols()) {
    symbols[count++] = {.st_name = static_cast<uint32_t>(address_of(symbol.name) - address_of(&described)),
                        .st_shndx = SHN_ABS,
                        .st_value = symbol.address - described.shim.bias};
  }
  hash_table[1] = count;
  dynamic[0].d_un.d_ptr = address_of(symbols);
  dynamic[1].d_un.d_ptr = address_of(&described);
  dynamic[2].d_un.d_ptr = address_of(hash_table);
  return {.l_addr = described.shim.bias, .l_name = described.shim_path, .l_ld = dynamic};
}

void list_static_modules() {
  static link_map modules[4];
  const auto describe = [](const ring::StaticModule& module, const char* name) {
    return link_map{.l_addr = module.bias,
                    .l_name = const_cast<char*>(name),
                    .l_ld = reinterpret_cast<Elf64_Dyn*>(module.dynamic_section)};
  };
  modules[0] = describe(described.program, "");
  modules[1] = describe(described.vdso, "linux-vdso.so.1");
  modules[2] = describe(described.shim, described.shim_path);
  modules[3] = describe_c_library();
  for (size_t index = 1; index < std::size(modules); ++index) modules[index - 1].l_next = &modules[index];
  mprofiler_static__r_debug.r_map = modules;
}

// The program may lack pthread_attr_getstack. glibc's attributes have always begun like this.
int read_supplied_stack(const pthread_attr_t* attributes, void** start, size_t* size) noexcept {
  struct Attributes {
    int priority, policy, flags;
    size_t guard_size;
    uintptr_t stack_end;
    size_t stack_size;
  };
  // thrd_create passes this in place of attributes.
  if (address_of(attributes) == UINTPTR_MAX) return EINVAL;
  const auto& fields = at_address<const Attributes>(address_of(attributes));
  *start = reinterpret_cast<void*>(fields.stack_end - fields.stack_size);
  *size = fields.stack_size;
  return 0;
}

}  // namespace

// What libgcc's unwinder wants to know of a function besides its unwind entry.
struct UnwindBases {
  uintptr_t text, data, function;
};

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

MPROFILER_EXPORT void mprofiler_static___libc_init_first(int count, char** arguments, char** environment) {
  list_static_modules();
  program.is_static = true;
  start_shim();
  libc.get_stack = read_supplied_stack;
  for (ring::StaticSymbol& symbol : static_symbols()) symbol.target = symbol.hook;
  begin_program();
  static_symbol<void(int, char**, char**)>(ring::kStaticStart)(count, arguments, environment);
}

// Runs the destructors of a thread's keys. The program may lack the functions that make a key.
MPROFILER_EXPORT void mprofiler_static___nptl_deallocate_tsd() {
  static_symbol<void()>("__nptl_deallocate_tsd")();
  record_thread_end();
}

// The program's unwinder does not know the shim, and an exception must pass through the hook of operator new.
MPROFILER_EXPORT const void* mprofiler_static__Unwind_Find_FDE(uintptr_t address, UnwindBases* bases) {
  if (!program.shim.contains(address)) {
    return static_symbol<const void*(uintptr_t, UnwindBases*)>("_Unwind_Find_FDE")(address, bases);
  }
  const uint8_t* entry = search_frame_table(find_code_module(address).unwind_index, address);
  // The entry's length and its common part come before the distance to its function.
  const uintptr_t distance = address_of(entry) + 2 * sizeof(uint32_t);
  *bases = {.function = distance + at_address<const int32_t>(distance)};
  return entry;
}

// Behind dlopen, and the C library's own modules for names and character sets.
MPROFILER_EXPORT void* mprofiler_static__dl_open(const char* path, int mode, const void* caller, long space, int count,
                                                 char** arguments, char** environment) {
  void* module = static_symbol<decltype(mprofiler_static__dl_open)>("_dl_open")(path, mode, caller, space, count,
                                                                                arguments, environment);
  if (module != nullptr && *path != 0 && connected_header() != nullptr) {
    report_unreachable(path, ring::Obstacle::loaded_by_static_program);
  }
  return module;
}

MPROFILER_EXPORT unsigned long mprofiler_static_getauxval(unsigned long type) {
  if (type == AT_PAGESZ) return described.page_size;
  return type == AT_PHDR ? address_of(described.segments) : type == AT_PHNUM ? described.segment_count : 0;
}

MPROFILER_EXPORT pthread_t mprofiler_static_pthread_self() { return search_thread_descriptor(); }

MPROFILER_EXPORT const char* mprofiler_static_gnu_get_libc_version() {
  for (const char* name : {"__libc_version", "__nptl_version"}) {
    if (const char* version = static_symbol<const char>(name)) return version;
  }
  return "";
}

// A program without it has no fork either.
MPROFILER_EXPORT int mprofiler_static___register_atfork(void (*before)(), void (*in_parent)(), void (*in_child)(),
                                                        void* module) {
  const auto real = static_symbol<decltype(mprofiler_static___register_atfork)>("__register_atfork");
  return real != nullptr ? real(before, in_parent, in_child, module) : 0;
}

// Only the shim's destructor calls this, and here the hook of _exit does its work.
MPROFILER_EXPORT int mprofiler_static___cxa_atexit(void (*)(void*), void*, void*) { return 0; }

// The compiler may call these two. The program's are chosen at run time, so they have no address to bind.
MPROFILER_EXPORT void* mprofiler_static_memset(void* target, int value, size_t size) {
  while (size-- != 0) static_cast<volatile char*>(target)[size] = static_cast<char>(value);
  return target;
}

MPROFILER_EXPORT void* mprofiler_static_memcpy(void* target, const void* source, size_t size) {
  while (size-- != 0) static_cast<volatile char*>(target)[size] = static_cast<const char*>(source)[size];
  return target;
}

MPROFILER_EXPORT int* mprofiler_static___errno_location() {
  return &at_address<int>(thread_storage_base() + described.errno_offset);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace mprofiler::preload
