// Looks into the modules that the loader has mapped, without calling the loader: its functions lock and allocate.
#pragma once

#include <link.h>

#include <span>

#include "preload/system/system_calls.h"

namespace mprofiler::preload {

class LoadedModule {
 public:
  LoadedModule() = default;
  explicit LoadedModule(const link_map* map) : map_(map) {}

  // The program. Then come the others, in the order in which the loader searches them.
  static LoadedModule first() { return LoadedModule(_r_debug.r_map); }
  static LoadedModule shim();
  LoadedModule next() const { return LoadedModule(map_->l_next); }

  explicit operator bool() const { return map_ != nullptr; }
  bool operator==(const LoadedModule&) const = default;

  const link_map* map() const { return map_; }
  const char* path() const { return map_->l_name; }
  uintptr_t bias() const { return map_->l_addr; }
  bool has_soname_prefix(const char* prefix) const;

  // Empty if the headers are not mapped where linkers put them.
  std::span<const Elf64_Phdr> segments() const;
  // From its first segment to the end of its last one that has these flags. Other modules can lie between the code and
  // the data of a loader that was linked for pages of 2 MiB, as RHEL 8's was.
  AddressRange extent(uint32_t flags = 0) const;

  // The address of the content of the first note of this name and type that lies above `after`, or 0.
  uintptr_t find_note(const char* name, uint32_t type, uintptr_t after = 0) const;

  // The value of a dynamic entry, or 0.
  uintptr_t dynamic_value(int64_t tag) const;
  template <class T>
  T* dynamic_pointer(int64_t tag) const {
    // The loader relocates these entries in place, except where the section is read-only.
    const uintptr_t value = dynamic_value(tag);
    return reinterpret_cast<T*>(value != 0 && value < bias() ? value + bias() : value);
  }

  // The default version of a symbol that this module defines, or null.
  Elf64_Sym* find_symbol(const char* name) const;
  uintptr_t find_address(const char* name) const;

 private:
  const link_map* map_ = nullptr;
};

struct Definition {
  LoadedModule module;
  uintptr_t address = 0;
};

// The first definition in any module but the shim, from `start` on.
Definition find_definition(const char* name, LoadedModule start);

}  // namespace mprofiler::preload
